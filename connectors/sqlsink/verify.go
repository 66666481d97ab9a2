package sqlsink

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/hex"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

var _ connectors.Verifier = (*Sink)(nil)

// Selection is how a column is read back with its exact value.
type Selection struct {
	SQL string
	// Hex says that the result is bytes in hex, perhaps after an x.
	Hex bool
	// Spell and Unjudged are connectors.Storage's.
	Spell    func(connectors.Value) connectors.Value
	Unjudged bool
}

// Selector is a Runner whose table can be read back.
type Selector interface {
	Select(column *connectors.Column) Selection
}

// Storage implements connectors.Verifier.
func (s *Sink) Storage(table *connectors.Table) connectors.Storage {
	storage := connectors.Storage{Spell: map[string]func(connectors.Value) connectors.Value{}}
	if stored := s.targets[table.Name]; stored != nil {
		for i, selection := range stored.selections() {
			if storage.Spell[stored.Columns[i].Name] = selection.Spell; selection.Unjudged {
				storage.Unjudged = append(storage.Unjudged, stored.Columns[i].Name)
			}
		}
	}
	return storage
}

func (t *target) selections() []Selection {
	for i := len(t.selected); i < len(t.Columns); i++ {
		t.selected = append(t.selected, t.Runner.(Selector).Select(&t.Columns[i]))
	}
	return t.selected
}

func listOf(selections []Selection) string {
	list := make([]string, len(selections))
	for i := range selections {
		list[i] = selections[i].SQL
	}
	return strings.Join(list, ", ")
}

// read gives a cell as Text, Bytes or Null. It may share the cell's memory.
func (s *Selection) read(column *connectors.Column, cell []byte) (v connectors.Value, err error) {
	v.Kind = connectors.Text
	switch {
	case cell == nil:
		v.Kind = connectors.Null
	case s.Hex:
		cell, err = hex.AppendDecode(nil, bytes.TrimPrefix(cell, []byte("x")))
		fallthrough
	case column.Type.Kind == connectors.Bytes:
		v.Kind = connectors.Bytes
	}
	v.Text = connectors.View(cell)
	return v, err
}

// ReadBack implements connectors.Verifier, with one query.
func (s *Sink) ReadBack(ctx context.Context, table *connectors.Table, visit func([]connectors.Stored) error) error {
	if _, err := s.Describe(ctx, table.Name); err != nil {
		return err
	}
	stored := s.targets[table.Name]
	selections := stored.selections()
	row := make([]connectors.Stored, len(selections))
	// database/sql gives an empty text as nil unless something in its row comes before it.
	query := "SELECT 'row', " + listOf(selections) + " FROM " + s.driver.Repeats().Quote.Table(table.Name)
	return s.driver.Each(ctx, query, func(cells []sql.RawBytes) error {
		for i, cell := range cells[1:] {
			value, err := selections[i].read(&stored.Columns[i], cell)
			if err != nil {
				return err
			}
			row[i] = connectors.Stored{Name: stored.Columns[i].Name, Value: value}
		}
		return visit(row)
	})
}

// Rewrite implements connectors.Rewriter. A stored row with a higher version still stands.
func (s *Sink) Rewrite(ctx context.Context, batch *connectors.Batch) error {
	upserting := *s
	if s.settings.Mode == ModeKeepFirst {
		upserting.settings.Mode = ModeUpsert
	}
	return upserting.Write(ctx, batch)
}
