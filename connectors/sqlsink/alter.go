package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Altering is the part of a Driver that changes a table. Its first three methods are connectors.Alterer's.
type Altering interface {
	StoredAs(ctx context.Context, table *connectors.Table, column string) (connectors.Domain, error)
	DeclaredAs(ctx context.Context, table *connectors.Table, column string, of connectors.Type) (connectors.Domain, error)
	Spell(ctx context.Context, table *connectors.Table, a *connectors.Alteration) ([]string, error)
	// RunUnhurried runs statements with no time limit, since one may rewrite a table, and all within one call of fenced.
	RunUnhurried(ctx context.Context, statements []string, fenced func(work func() error) error) error
}

// StoredAs implements connectors.Alterer.
func (s *Sink) StoredAs(ctx context.Context, table *connectors.Table, column string) (connectors.Domain, error) {
	return s.driver.StoredAs(ctx, table, column)
}

// DeclaredAs implements connectors.Alterer.
func (s *Sink) DeclaredAs(ctx context.Context, table *connectors.Table, column string, of connectors.Type) (connectors.Domain, error) {
	return s.driver.DeclaredAs(ctx, table, column, of)
}

// Spell implements connectors.Alterer.
func (s *Sink) Spell(ctx context.Context, table *connectors.Table, a *connectors.Alteration) ([]string, error) {
	return s.driver.Spell(ctx, table, a)
}

// Alter implements connectors.Alterer.
func (s *Sink) Alter(ctx context.Context, table *connectors.Table, a *connectors.Alteration, lease *connectors.Lease) error {
	statements, err := s.driver.Spell(ctx, table, a)
	if err != nil {
		return err
	} else if len(statements) == 0 {
		return connectors.TargetFault(errors.New("the server has no statement for that"))
	}
	return s.driver.RunUnhurried(ctx, statements, func(work func() error) error { return s.fenced(ctx, lease, work) })
}

// StandardAlteration spells those alterations that every server spells alike, and gives none for the rest.
// table is quoted already.
func StandardAlteration(q Quoter, table string, a *connectors.Alteration) []string {
	switch a.Kind {
	case connectors.AddColumn:
		return []string{fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", table, q.Name(a.Column), a.As.Name)}
	case connectors.DropColumn:
		return []string{fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", table, q.Name(a.Column))}
	case connectors.RenameColumn:
		return []string{fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s", table, q.Name(a.Column), q.Name(a.NewName))}
	case connectors.DropTable:
		return []string{"DROP TABLE " + table}
	}
	return nil
}

// Names quotes names and puts commas between them.
func (q Quoter) Names(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = q.Name(name)
	}
	return strings.Join(quoted, ", ")
}

// NoColumn is the error for a column that has gone since its table was described.
func NoColumn(table *connectors.Table, column string) error {
	return fmt.Errorf("%s no longer has the column %s", connectors.Quote(table.Name), connectors.Quote(column))
}

// ExecAll runs statements in turn.
func (p *Pool) ExecAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if _, err := p.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
