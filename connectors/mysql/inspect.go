package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// traits are what differs between servers. They are read with each table, as a server can be replaced.
type traits struct {
	ClockSettings
	analytic, maria bool
	version         int // 1011 for 10.11
	sqlMode         string
	maxPacket       int
	// collations is read only for declaring columns.
	collations map[string]bool
}

func (s *server) traits(ctx context.Context) (*traits, error) {
	t := &traits{analytic: s.analytic, ClockSettings: s.ClockSettings}
	var version string
	err := s.DB.QueryRowContext(ctx, "SELECT version(), @@sql_mode, @@max_allowed_packet").Scan(&version, &t.sqlMode, &t.maxPacket)
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // an unreadable version counts as an old one
	t.maria, t.version = strings.Contains(version, "MariaDB"), major*100+minor
	return t, classify(err)
}

// exactText is the table option under which only equal texts are equal.
func (t *traits) exactText() string {
	switch {
	case t.maria:
		return " DEFAULT CHARSET utf8mb4 COLLATE utf8mb4_nopad_bin"
	case t.analytic:
		return ""
	case t.version >= 800:
		return " DEFAULT CHARSET utf8mb4 COLLATE utf8mb4_0900_bin"
	default:
		return " DEFAULT CHARSET utf8mb4 COLLATE utf8mb4_bin"
	}
}

var (
	withoutTransactions = regexp.MustCompile(`(?i)\n\) ENGINE=(MyISAM|MRG_MyISAM|Aria|MEMORY|CSV|ARCHIVE|FEDERATED|CONNECT)\b`)
	ownerComment        = regexp.MustCompile(`(?s)\n\).*COMMENT[= ]'` + sqlsink.OwnerMark + `'`)
	referenced          = regexp.MustCompile(`(?m)^ +CONSTRAINT .* FOREIGN KEY .* REFERENCES (.+?) \(`)
	generated           = regexp.MustCompile(`(?i)(VIRTUAL|STORED|PERSISTENT) GENERATED`)
)

func (s *server) Inspect(ctx context.Context, name string) (*sqlsink.Schema, error) {
	// A server that accepts the connection and then says nothing should be reported sooner than a slow write.
	ctx, cancel := context.WithTimeout(ctx, sqlsink.ConnectTimeout+sqlsink.LockTimeout)
	defer cancel()
	traits, err := s.traits(ctx)
	if err != nil {
		return nil, err
	}
	shown, err := s.Query(ctx, "SHOW CREATE TABLE "+quote.Table(name))
	if err != nil {
		return nil, err
	}
	if len(shown) == 0 || shown[0]["View"] != "" {
		return nil, connectors.TargetFault(fmt.Errorf("%s is a view; name its table", connectors.Quote(name)))
	}
	definition := shown[0]["Create Table"]
	columns, err := s.Query(ctx, "SHOW FULL COLUMNS FROM "+quote.Table(name))
	if err != nil {
		return nil, err
	}
	schema := &sqlsink.Schema{
		Table:  connectors.Table{Owned: ownerComment.MatchString(definition), TimeDigits: 6, Concurrent: true},
		Runner: &table{server: s, traits: traits, backslashes: !strings.Contains(traits.sqlMode, "NO_BACKSLASH_ESCAPES")},
		Atomic: !s.analytic && !withoutTransactions.MatchString(definition),
		// MySQL hides triggers, and references from other tables, from a user who may only write.
		Predictable: s.analytic && !strings.Contains(definition, "CHECK ("),
		InOrder:     true,
		PlainUpsert: s.analytic,
	}
	for _, c := range columns {
		if c["Field"] == "my_row_id" && strings.Contains(c["Extra"], "INVISIBLE") {
			continue // the key that MySQL gives a table which has none
		}
		traits.addColumn(schema, c, strings.Contains(definition, "CHECK (json_valid("+quote.Name(c["Field"])+"))"))
	}
	if s.analytic {
		return schema, primaryKeyOnly(schema, columns, definition)
	}
	if !schema.Atomic {
		schema.Notes = append(schema.Notes, "the table's engine has no transactions, so a crash of the server can lose delivered rows")
	}
	database, bare := sqlsink.SplitName(name)
	triggers, err := s.Query(ctx, "SELECT 1 FROM information_schema.triggers WHERE event_object_table = ? "+
		"AND event_object_schema = IF(? = '', database(), ?)", bare, database, database)
	if err != nil {
		return nil, err
	}
	schema.Entangled = len(triggers) > 0 || strings.Contains(definition, "REFERENCES "+quote.Name(shown[0]["Table"]))
	// References from other tables take a scan of the whole catalog to find. Those tables say Linked
	// themselves, which orders any batch that has rows for both.
	schema.Linked, schema.Moves = len(triggers) > 0 || strings.Contains(definition, " FOREIGN KEY ("), schema.Atomic
	for _, match := range referenced.FindAllStringSubmatch(definition, -1) {
		schema.References = append(schema.References, match[1])
	}
	return schema, s.inspectIndexes(ctx, name, schema)
}

func (s *server) Referrers(ctx context.Context, table string) (names []string, err error) {
	if s.analytic {
		return nil, nil // it enforces no foreign key
	}
	database, bare := sqlsink.SplitName(table)
	found, err := s.Query(ctx, "SELECT DISTINCT IF(table_schema = database(), '', table_schema) AS db, table_name AS name FROM information_schema.key_column_usage "+
		"WHERE referenced_table_name = ? AND referenced_table_schema = IF(? = '', database(), ?) ORDER BY 1, 2", bare, database, database)
	for _, row := range found {
		name := row["name"]
		if row["db"] != "" {
			name = quote.Name(row["db"]) + "." + quote.Name(name)
		}
		names = append(names, name)
	}
	return names, err
}

func (t *traits) addColumn(schema *sqlsink.Schema, shown map[string]string, checkedAsJSON bool) {
	column, parsed := t.describeType(shown["Type"], shown["Collation"], checkedAsJSON)
	if hasDate(column.Type) && !t.analytic {
		column.Keeps = zeroDates(column.Type)
	}
	column.Name, column.NotNull, column.Generated = shown["Field"], shown["Null"] == "NO", generated.MatchString(shown["Extra"])
	_, column.HasDefault = shown["Default"]
	if strings.Contains(shown["Extra"], "auto_increment") {
		column.HasDefault = true
		if !strings.Contains(t.sqlMode, "NO_AUTO_VALUE_ON_ZERO") {
			column.Check = sqlsink.Both(column.Check, notZero)
		}
	}
	at, collation := len(schema.Columns), shown["Collation"]
	if column.Type.Kind == connectors.Text && !isExact(collation) {
		schema.Loose = append(schema.Loose, at)
	}
	if parsed && collation == "" {
		schema.Opaque = append(schema.Opaque, at)
	}
	if strings.HasPrefix(column.Native, "enum(") || strings.HasPrefix(column.Native, "set(") {
		schema.Unordered = append(schema.Unordered, at)
	}
	schema.Predictable = schema.Predictable && !parsed && !column.Generated
	schema.Columns = append(schema.Columns, column)
}

// isExact reports whether only equal texts are equal under a collation.
func isExact(collation string) bool {
	return collation == "binary" || strings.HasSuffix(collation, "_nopad_bin") || strings.HasSuffix(collation, "_0900_bin")
}

// primaryKeyOnly reads the one unique index that AnalyticDB has.
func primaryKeyOnly(schema *sqlsink.Schema, columns []map[string]string, definition string) error {
	if strings.Contains(definition, "\n  UNIQUE KEY ") {
		return connectors.TargetFault(errors.New("the table has a second unique index, through which REPLACE could delete other rows; use type: mysql"))
	}
	key := sqlsink.Index{Primary: true}
	for _, c := range columns {
		if at := schema.Find(c["Field"]); c["Key"] == "PRI" && at >= 0 {
			key.Columns = append(key.Columns, at)
		}
	}
	if len(key.Columns) > 0 {
		schema.Unique = append(schema.Unique, key)
	}
	return nil
}

func (s *server) inspectIndexes(ctx context.Context, name string, schema *sqlsink.Schema) error {
	parts, err := s.Query(ctx, "SHOW INDEX FROM "+quote.Table(name))
	for _, part := range parts {
		if part["Non_unique"] != "0" {
			continue
		}
		if part["Seq_in_index"] == "1" {
			schema.Unique = append(schema.Unique, sqlsink.Index{Primary: part["Key_name"] == "PRIMARY"})
		}
		index := &schema.Unique[len(schema.Unique)-1]
		index.Columns = append(index.Columns, schema.Find(part["Column_name"]))
		index.Prefix = index.Prefix || part["Sub_part"] != ""
	}
	for i, index := range schema.Unique {
		if slices.Contains(index.Columns, -1) { // an expression or a hidden column
			schema.Unique[i] = sqlsink.Index{}
		}
	}
	return err
}
