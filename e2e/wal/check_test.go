package wal_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/postgres"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

// mend runs the fix of each fault, which must say these things, until there is none.
func (r *rig) mend(says ...string) {
	r.Helper()
	var all string
	for range 4 {
		for _, fault := range r.faults() {
			all += fault + "\n"
			_, fix, _ := strings.Cut(fault, " => ")
			r.exec(strings.NewReplacer("<columns>", "id", `<the owner of "public"."t">`, "owner_"+r.db.Name).Replace(fix))
		}
	}
	harness.Contains(r, all, says...)
	harness.Equal(r, "faults", fmt.Sprint(r.faults()), "[]")
}

func TestEachFixMendsItsFault(t *testing.T) {
	r := newRig(t)
	var says []string
	for text, statement := range map[string]string{
		"a has no key":              "CREATE TABLE a (id int UNIQUE)",
		"b has no replica identity": "CREATE TABLE b (id int NOT NULL UNIQUE)",
		"c lacks its primary key":   "CREATE TABLE c (id int PRIMARY KEY, n int NOT NULL UNIQUE); ALTER TABLE c REPLICA IDENTITY USING INDEX c_n_key",
		"d is deferrable":           "CREATE TABLE d (id int PRIMARY KEY DEFERRABLE)",
		"e is unlogged":             "CREATE UNLOGGED TABLE e (id int PRIMARY KEY)",
		"f1 lacks its primary key":  "CREATE TABLE f (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE f1 PARTITION OF f DEFAULT; ALTER TABLE f1 REPLICA IDENTITY NOTHING",
		"g has no primary key":      "CREATE TABLE g (id int NOT NULL UNIQUE) PARTITION BY LIST (id); CREATE TABLE g1 PARTITION OF g DEFAULT",
		`h'" has no key`:            `CREATE TABLE "h'""" (id int NOT NULL); CREATE UNIQUE INDEX ON "h'""" (id) WHERE id > 0`,
	} {
		r.exec(statement)
		says = append(says, text)
	}
	_, err := r.open().log.Begin(t.Context())
	harness.Equal(t, "Begin is refused", connectors.IsTargetFault(err), true)
	harness.Equal(t, "made", r.slot("slot_name")+r.published(), "")
	r.mend(says...)
	r.begin()
	for _, table := range []string{"a", "b", "d", "e", "f", "g", `"h'"""`} {
		r.exec("INSERT INTO "+table+" VALUES (1)", "DELETE FROM "+table)
		name := strings.Replace(strings.Trim(table, `"`), "'", `'"`, 1)
		r.expect(name+" >{id:1}", name+" {id:1}>")
	}
}

// as has the rig read as a new account that may only log in. The table t gets another owner.
func (r *rig) as() {
	r.exec("CREATE ROLE reader_"+r.db.Name+" LOGIN", "CREATE ROLE owner_"+r.db.Name, "ALTER TABLE t OWNER TO owner_"+r.db.Name)
	r.settings.URL = strings.Replace(r.db.URL, "postgres@", "reader_"+r.db.Name+"@", 1)
}

func TestAnOrdinaryAccount(t *testing.T) {
	r := newRig(t, plainTable, "ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	r.as()
	r.open().mend("may not read the log", "may not create a publication", "may not read "+r.db.Name, "row security", "only the owner")
	r.begin().exec("INSERT INTO t VALUES (1)")
	r.expect("t >{id:1,note:null}")
	harness.Must(t, r.log.Settle(t.Context()))
}

func TestAnOwnersPublication(t *testing.T) {
	r := newRig(t, plainTable)
	r.as()
	r.settings.Publication = `It's`
	r.open().mend("there is no publication")
	r.exec(`ALTER PUBLICATION "It's" SET (publish = 'insert')`)
	r.mend("leaves out some kinds")
	if r.version() >= 15 {
		r.exec(`ALTER PUBLICATION "It's" SET TABLE t WHERE (id > 1)`)
		r.mend("only some rows or columns")
	}
	r.begin().exec("INSERT INTO t VALUES (1)")
	r.expect("t >{id:1,note:null}")
	r.exec("CREATE TABLE u (id int PRIMARY KEY)")
	harness.Equal(t, "blocks", connectors.IsTargetFault(r.failure()), true)
	r.mend("does not list")
	r.follow()
	r.expect("new u(id integer!)[id]")
	harness.Must(t, r.log.Drop(t.Context()))
	harness.Equal(t, "published", r.published(), "t u")
}

func TestGeneratedColumnsAreNamed(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)", "CREATE TABLE u (n int, id int GENERATED ALWAYS AS (n) STORED PRIMARY KEY)")
	findings, err := r.open().log.Check(t.Context())
	harness.Must(t, err)
	harness.Contains(t, fmt.Sprint(findings), "followed without twice", "max_slot_wal_keep_size")
	harness.Contains(t, fmt.Sprint(r.faults()), "public.u has a generated column")
	r.exec("DROP TABLE u")
	r.begin().exec("INSERT INTO t VALUES (1)")
	r.expect("t >{id:1}")
	r.exec("ALTER TABLE t REPLICA IDENTITY FULL")
	if r.version() >= 18 {
		harness.Contains(t, r.failure().Error(), "has a generated column")
	}
	r.exec("DELETE FROM t")
}

func TestHologresIsRefused(t *testing.T) {
	settings := postgres.HologresSource.Settings().(*postgres.SourceSettings)
	settings.URL, settings.Read = "postgres://user@127.0.0.1:1/db", "changes"
	harness.Contains(t, fmt.Sprint(settings.Validate()), "cannot follow Hologres")
}
