package maxcompute

import (
	"context"
	"errors"
	"strings"

	"github.com/aliyun/aliyun-odps-go-sdk/odps/datatype"

	"github.com/sinkhub/sinkhub/connectors"
)

// StoredAs implements connectors.Alterer.
func (*Sink) StoredAs(_ context.Context, table *connectors.Table, column string) (connectors.Domain, error) {
	stored := &table.Columns[table.Find(column)]
	return connectors.Domain{Type: stored.Type, Name: stored.Native}, nil
}

// DeclaredAs implements connectors.Alterer.
func (*Sink) DeclaredAs(_ context.Context, _ *connectors.Table, column string, of connectors.Type) (connectors.Domain, error) {
	native, err := datatype.ParseDataType(TypeName(of))
	if err != nil {
		return connectors.Domain{}, err
	}
	return connectors.Domain{Type: newCodec(column, native).Type, Name: TypeName(of)}, nil
}

// Spell implements connectors.Alterer. Changing a type and dropping a column need a project that allows schema evolution.
func (*Sink) Spell(_ context.Context, table *connectors.Table, a *connectors.Alteration) ([]string, error) {
	alter, column := "ALTER TABLE "+Quote(table.Name), Quote(a.Column)
	if at := table.Find(a.Column); at >= 0 && strings.HasSuffix(table.Columns[at].Native, partitionMark) {
		return nil, nil
	}
	switch a.Kind {
	case connectors.AddColumn:
		return []string{alter + " ADD COLUMNS IF NOT EXISTS (" + column + " " + a.As.Name + ")"}, checkName("column", a.Column)
	case connectors.WidenColumn, connectors.RetypeColumn:
		return []string{alter + " CHANGE COLUMN " + column + " " + column + " " + a.As.Name}, nil
	case connectors.AllowNull:
		return []string{alter + " CHANGE COLUMN " + column + " NULL"}, nil
	case connectors.DropColumn:
		return []string{alter + " DROP COLUMN " + column}, nil
	case connectors.RenameColumn:
		return []string{alter + " CHANGE COLUMN " + column + " RENAME TO " + Quote(a.NewName)}, checkName("column", a.NewName)
	case connectors.RenameTable:
		return []string{alter + " RENAME TO " + Quote(a.NewName)}, nil
	case connectors.DropTable:
		return []string{"DROP TABLE " + Quote(table.Name)}, nil
	}
	return nil, nil
}

// Alter implements connectors.Alterer.
func (s *Sink) Alter(ctx context.Context, table *connectors.Table, a *connectors.Alteration, lease *connectors.Lease) error {
	statements, err := s.Spell(ctx, table, a)
	if err != nil {
		return connectors.TargetFault(err)
	} else if len(statements) == 0 {
		return connectors.TargetFault(errors.New("MaxCompute has no statement for that"))
	} else if err := lease.Confirm(ctx); err != nil {
		return err
	}
	return s.alter(ctx, statements[0])
}
