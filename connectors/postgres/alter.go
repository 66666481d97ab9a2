package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

func (s *server) StoredAs(ctx context.Context, table *connectors.Table, column string) (d connectors.Domain, err error) {
	err = s.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context) error {
		var f field
		err := s.conn.QueryRow(ctx, "SELECT atttypid, atttypmod, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2",
			quote.Table(table.Name), column).Scan(&f.Type, &f.Modifier, &f.Name)
		if errors.Is(err, pgx.ErrNoRows) {
			return sqlsink.NoColumn(table, column)
		} else if err == nil {
			d, err = s.domain(ctx, f)
		}
		return err
	})
	return d, err
}

func (s *server) DeclaredAs(ctx context.Context, _ *connectors.Table, _ string, of connectors.Type) (d connectors.Domain, err error) {
	if err := s.enableVectors(ctx, connectors.Column{Type: of}); err != nil {
		return d, err
	}
	name, _, err := s.declareType(ctx, of)
	if err != nil {
		return d, err
	} else if name == of.Native.Name && of.Native.Labels != "" {
		// The target's type of this name may be missing, or lack some labels.
		return enumeration(name, of.Native.Labels), nil
	}
	err = s.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context) error {
		statement, err := s.conn.PgConn().Prepare(ctx, "", "SELECT NULL::"+name, nil)
		if err == nil {
			d, err = s.domain(ctx, field{Name: name, Type: statement.Fields[0].DataTypeOID, Modifier: int(statement.Fields[0].TypeModifier)})
		}
		return err
	})
	return d, err
}

func splitLabels(labels string) []string {
	return strings.Split(strings.TrimSuffix(labels, "\x00"), "\x00")
}

func enumeration(name, labels string) connectors.Domain {
	d := connectors.Domain{Type: connectors.Type{Kind: connectors.Text}, Name: name, Labels: splitLabels(labels)}
	if strings.HasSuffix(name, "[]") {
		d.Rules, d.Opaque = []string{"array"}, true
	}
	for _, label := range d.Labels {
		d.Type.Length = max(d.Type.Length, len([]rune(label)), 1)
	}
	return d
}

// domain describes a type, which the field's Name spells.
func (s *server) domain(ctx context.Context, f field) (connectors.Domain, error) {
	catalog := map[uint32]catalogType{}
	read, err := s.sourceColumn(ctx, catalog, f)
	if err != nil || read.Type.Native.Labels != "" {
		return enumeration(f.Name, read.Type.Native.Labels), err
	}
	t, err := s.describeType(ctx, catalog, f.Type, f.Modifier)
	if err != nil {
		return connectors.Domain{}, err
	}
	d := connectors.Domain{Name: f.Name}
	if t.element != nil {
		t, d.Rules, d.Opaque = t.element, []string{"array"}, true
	}
	switch d.Type = t.Type; {
	case t.castTo == "varbit":
		d.Rules, d.Type.Length, d.Opaque = append(d.Rules, t.castTo), max(f.Modifier, 0), true
	case t.castTo != "" && !t.Type.Vector:
		if d.Rules, d.Opaque = append(d.Rules, t.castTo), true; f.Modifier >= 0 {
			d.Rules = append(d.Rules, read.Type.Native.Name)
		}
	case t.sentAs == "uuid":
		d.Rules, d.Type.Length = append(d.Rules, t.sentAs), 36
	case t.sentAs == "bpchar", t.sentAs == "jsonb":
		d.Rules = append(d.Rules, t.sentAs)
	}
	return d, nil
}

func (s *server) Spell(ctx context.Context, table *connectors.Table, a *connectors.Alteration) ([]string, error) {
	name := quote.Table(table.Name)
	switch a.Kind {
	case connectors.AddColumn, connectors.WidenColumn, connectors.RetypeColumn:
		return s.spellTyping(ctx, table, a)
	case connectors.AllowNull:
		return []string{"ALTER TABLE " + name + " ALTER COLUMN " + quote.Name(a.Column) + " DROP NOT NULL"}, nil
	case connectors.RenameColumn:
		if err := checkName(a.NewName); err != nil {
			return nil, err
		}
	case connectors.RenameTable:
		return spellRename(table.Name, a.NewName), nil
	case connectors.ChangeKey:
		if s.hologres || len(a.Key) == 0 {
			return nil, nil
		}
		drop := ""
		err := s.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context) error {
			return s.conn.QueryRow(ctx, `SELECT coalesce(min('DROP CONSTRAINT ' || quote_ident(conname) || ', '), '') FROM pg_constraint
				WHERE conrelid = to_regclass($1) AND contype = 'p'`, name).Scan(&drop)
		})
		return []string{"ALTER TABLE " + name + " " + drop + "ADD PRIMARY KEY (" + quote.Names(a.Key) + ")"}, err
	}
	return sqlsink.StandardAlteration(quote, name, a), nil
}

func spellRename(from, to string) (statements []string) {
	fromSchema, fromTable := sqlsink.SplitName(from)
	toSchema, toTable := sqlsink.SplitName(to)
	name := quote.Table(from)
	if fromSchema != toSchema && toSchema != "" {
		statements = append(statements, "ALTER TABLE "+name+" SET SCHEMA "+quote.Name(toSchema))
		name = quote.Name(toSchema) + "." + quote.Name(fromTable)
	}
	if fromTable != toTable {
		statements = append(statements, "ALTER TABLE "+name+" RENAME TO "+quote.Name(toTable))
	}
	return statements
}

// spellTyping spells an alteration that names a type.
func (s *server) spellTyping(ctx context.Context, table *connectors.Table, a *connectors.Alteration) (statements []string, err error) {
	if err := checkName(a.Column); err != nil {
		return nil, err
	}
	_, first, err := s.declareType(ctx, a.Type)
	if err != nil {
		return nil, err
	} else if first != "" {
		statements = []string{strings.TrimSuffix(first, ";\n")}
	}
	if a.Kind == connectors.AddColumn {
		return append(statements, sqlsink.StandardAlteration(quote, quote.Table(table.Name), a)...), nil
	}
	stored, err := s.StoredAs(ctx, table, a.Column)
	if err != nil {
		return nil, err
	} else if a.Kind == connectors.WidenColumn && stored.Labels != nil && a.As.Labels != nil {
		return addLabels(&stored, a.As.Labels), nil
	}
	retype := "ALTER TABLE " + quote.Table(table.Name) + " ALTER COLUMN " + quote.Name(a.Column) + " TYPE " + a.As.Name
	if a.Kind == connectors.RetypeColumn && !s.hologres {
		retype += " USING " + quote.Name(a.Column) + "::text::" + a.As.Name
	}
	return append(statements, retype), nil
}

// addLabels puts each label that an enumeration lacks in its place, by which the values sort.
func addLabels(stored *connectors.Domain, labels []string) (statements []string) {
	for i, label := range labels {
		if slices.Contains(stored.Labels, label) {
			continue
		}
		place := " BEFORE " + literal(stored.Labels[0])
		if i > 0 {
			place = " AFTER " + literal(labels[i-1])
		}
		statements = append(statements, "ALTER TYPE "+strings.TrimSuffix(stored.Name, "[]")+" ADD VALUE IF NOT EXISTS "+literal(label)+place)
	}
	return statements
}

func (s *server) RunUnhurried(ctx context.Context, statements []string, fenced func(func() error) error) error {
	return fenced(func() error {
		return s.use(ctx, unbounded, func(ctx context.Context) error {
			return s.conn.PgConn().Exec(ctx, strings.Join(statements, "; ")).Close()
		})
	})
}
