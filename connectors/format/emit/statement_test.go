package emit

import (
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
)

// tableOf takes columns as "id:int note:text".
func tableOf(t *testing.T, columns string) *Table {
	if columns == "" {
		return nil
	}
	source := &connectors.SourceTable{Database: "d", Schema: "s", Table: `a"b`}
	for column := range strings.FieldsSeq(columns) {
		name, declared, _ := strings.Cut(column, ":")
		of, err := connectors.ParseType(declared)
		if err != nil {
			t.Fatal(err)
		}
		source.Columns = append(source.Columns, connectors.Column{Name: name, Type: of})
	}
	return NewTable(source, source.Columns, nil)
}

func TestAStatementIsPassedOnOnlyIfItAccountsForTheChange(t *testing.T) {
	const alter = derived + `ALTER TABLE "s"."a""b" `
	for _, c := range []struct{ was, now, statement, want string }{
		{"", "id:int", "/* x */ create table t (id int)", ""},
		{"", "id:int", "RENAME TABLE u TO t", derived + `CREATE TABLE IF NOT EXISTS "s"."a""b" ("id" int)`},
		{"id:int", "id:int n:int", "ALTER TABLE t ADD `N` int", ""},
		{"id:int m:int", "id:int n:int", "ALTER TABLE t RENAME COLUMN m TO n", ""},
		{"id:int", "id:bigint n:int", "ALTER TABLE t ADD n int", alter + `ALTER COLUMN "id" TYPE bigint, ADD COLUMN "n" int`},
		{"id:int", "id:int n:bigint", "ALTER TABLE t MODIFY n bigint", alter + `ADD COLUMN "n" bigint`},
		{"id:int m:int", "id:int", "", alter + `DROP COLUMN "m"`},
	} {
		e := Event{Kind: connectors.TableShaped, Was: tableOf(t, c.was), Table: tableOf(t, c.now), Statement: c.statement}
		if got := e.SQL(true); got != c.want && (c.want != "" || got != c.statement) {
			t.Errorf("%q from %q to %q gives %s", c.statement, c.was, c.now, got)
		}
	}
}
