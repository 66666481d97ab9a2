package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

func (s *server) Declare(ctx context.Context, table *sqlsink.NewTable) (string, error) {
	var types []string
	for i := range table.Columns {
		column := &table.Columns[i]
		native, first, err := s.declareType(ctx, column.Type)
		if err != nil {
			return "", err
		}
		if column.Native, column.Keeps = native, rarities(column.Type); !slices.Contains(types, first) {
			types = append(types, first)
		}
		switch from := column.Type.Native; {
		case from.Family == family && native != from.Name && !s.hologres:
			table.Caveat(i, "the type is "+native+", as this database has no "+from.Name)
		case from.Family == family, from.Family == "":
		case column.Type.Kind == connectors.Text && column.Type.Native.Collation != "", column.Type.Kind == connectors.Text && from.Family == "sqlite", native == "jsonb":
			table.Caveat(i, "a value with a NUL character is a dead letter")
		}
	}
	table.NoteRarities(family)
	return strings.Join(types, "") + s.createStatement(table), nil
}

func (s *server) createStatement(table *sqlsink.NewTable) string {
	if s.hologres {
		table.Unique = nil
	}
	return "CREATE TABLE " + quote.Table(table.Name) + " (" + table.Body(quote) + ")"
}

// declareType names a new column's type: that of a PostgreSQL source if this database has it, or can
// have it by running first.
func (s *server) declareType(ctx context.Context, t connectors.Type) (native, first string, err error) {
	if t.Native.Family != family || s.hologres {
		return s.nativeType(t), "", nil
	}
	var hasName, hasBase bool
	// The server also refuses here whatever is more than a type's name.
	err = s.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context) error {
		return s.conn.QueryRow(ctx, "SELECT to_regtype($1) IS NOT NULL, to_regtype(nullif($2, '')) IS NOT NULL", t.Native.Name, t.Native.Base).Scan(&hasName, &hasBase)
	})
	switch {
	case err != nil, hasName:
		return t.Native.Name, "", err
	case t.Native.Labels != "":
		var labels []string
		for _, label := range splitLabels(t.Native.Labels) {
			labels = append(labels, literal(label))
		}
		// Another column, table or node may have just made it.
		create := "CREATE TYPE " + strings.TrimSuffix(t.Native.Name, "[]") + " AS ENUM (" + strings.Join(labels, ", ") + ")"
		return t.Native.Name, "DO " + literal("BEGIN "+create+"; EXCEPTION WHEN duplicate_object OR unique_violation THEN END") + ";\n", nil
	case hasBase:
		return t.Native.Base, "", nil
	}
	return s.nativeType(t), "", nil
}
