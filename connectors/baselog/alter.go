package baselog

import (
	"context"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// StoredAs implements connectors.Alterer. Log is the last to be altered, so it speaks for Base too.
func (s *Sink) StoredAs(ctx context.Context, table *connectors.Table, column string) (connectors.Domain, error) {
	log, err := s.logOf(ctx, table)
	if err != nil {
		return connectors.Domain{}, err
	}
	return s.engine.StoredAs(ctx, log, column)
}

// DeclaredAs implements connectors.Alterer.
func (s *Sink) DeclaredAs(ctx context.Context, table *connectors.Table, column string, of connectors.Type) (connectors.Domain, error) {
	log, err := s.logOf(ctx, table)
	if err != nil {
		return connectors.Domain{}, err
	}
	return s.engine.DeclaredAs(ctx, log, column, plain(of))
}

// plain is a type as TypeOf takes it, which never borrows a source's own.
func plain(t connectors.Type) connectors.Type {
	t.Native.Family, t.Native.Labels = "", ""
	return t
}

func (s *Sink) logOf(ctx context.Context, table *connectors.Table) (*connectors.Table, error) {
	if s.layouts[table.Name] == nil {
		if _, err := s.Describe(ctx, table.Name); err != nil {
			return nil, err
		}
	}
	return s.layouts[table.Name].stored, nil
}

// Spell implements connectors.Alterer. Log holds columns' names and the key orders Base, so neither can change.
func (s *Sink) Spell(ctx context.Context, table *connectors.Table, a *connectors.Alteration) ([]string, error) {
	l, err := s.read(ctx, table.Name)
	if err != nil {
		return nil, err
	}
	var statements []string
	switch a.Kind {
	case connectors.AddColumn:
		return []string{s.engine.AddColumn(l.log.Name, s.declare([]connectors.Column{{Name: a.Column, Type: a.Type}})[0])}, nil
	case connectors.WidenColumn, connectors.RetypeColumn, connectors.DropColumn:
		if statements, err = s.spellInBoth(ctx, l, *a); len(statements) == 0 {
			return nil, err
		}
	case connectors.DropTable:
	default:
		return nil, nil
	}
	detach, restore, err := s.engine.Detach(ctx, l.view)
	if a.Kind == connectors.DropTable {
		// Where this is no one step, a view that is left blocks the connector. A Log that was left would be taken up again.
		return append(detach, "DROP TABLE "+s.engine.QuoteTable(l.log.Name), "DROP TABLE "+s.engine.QuoteTable(l.base.Name),
			"DROP VIEW IF EXISTS "+s.engine.QuoteTable(l.view)), err
	}
	if a.Kind == connectors.DropColumn {
		l.columns = slices.DeleteFunc(l.columns, func(c connectors.Column) bool { return c.Name == a.Column })
	}
	for i := range l.columns {
		if l.columns[i].Name == a.Column {
			l.columns[i].Type, l.columns[i].Native = a.As.Type, a.As.Name
		}
	}
	return slices.Concat(detach, statements, fold{s.engine, l}.publish(), restore), err
}

// spellInBoth alters a column in Base and then in Log, or gives nothing if either cannot be.
func (s *Sink) spellInBoth(ctx context.Context, l *layout, a connectors.Alteration) (statements []string, _ error) {
	base, err := s.describeOwn(ctx, l.base)
	if err != nil {
		return nil, gone(l.base, err)
	}
	type place struct {
		table  *connectors.Table
		column string
	}
	places := []place{{base, a.Column}, {l.stored, a.Column}}
	if a.Type = plain(a.Type); a.Kind == connectors.DropColumn {
		places = slices.Insert(places, 0, place{base, sequenceOf(connectors.Column{Name: a.Column})})
	}
	for _, at := range places {
		if a.Column = at.column; at.table.Find(at.column) < 0 {
			continue // it was dropped before a kill
		}
		more, err := s.engine.Spell(ctx, at.table, &a)
		if len(more) == 0 || err != nil {
			return nil, err
		}
		statements = append(statements, more...)
	}
	return statements, nil
}

// Alter implements connectors.Alterer.
func (s *Sink) Alter(ctx context.Context, table *connectors.Table, a *connectors.Alteration, lease *connectors.Lease) error {
	defer delete(s.layouts, table.Name)
	if a.Kind == connectors.AddColumn {
		return s.AddColumn(ctx, table.Name, connectors.Column{Name: a.Column, Type: a.Type})
	}
	return s.engine.Exclusively(ctx, table.Name, func() error {
		statements, err := s.Spell(ctx, table, a)
		if err != nil {
			return err
		} else if len(statements) == 0 {
			return fault("mode: base-log cannot do that to %s; `sinkhub recopy` makes the table anew", table.Name)
		} else if err := lease.Confirm(ctx); err != nil {
			return err
		}
		return s.exec(ctx, statements)
	})
}
