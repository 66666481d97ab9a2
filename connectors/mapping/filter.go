package mapping

import (
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// keep applies the filters.
func (v *view) keep(fields []format.Field, record *connectors.Record) (bool, *connectors.RowError) {
	for _, filter := range v.filters {
		verdict, err := filter.Eval(fields, record)
		if err == nil && verdict.Kind != connectors.Bool {
			err = connectors.Refuse(connectors.BadExpression, "the filter gave %s, not true or false", verdict.Kind)
		}
		if verdict.Int == 0 || err != nil {
			return false, err
		}
	}
	return true, nil
}

// firstRead returns a field that the filters read and whose value is of a kind, or "".
func (v *view) firstRead(fields []format.Field, is func(connectors.Kind) bool) string {
	for _, filter := range v.filters {
		for _, name := range filter.Fields() {
			if value, _ := lookUp(fields, name); is(value.Kind) {
				return name
			}
		}
	}
	return ""
}

// filter returns the row to write, or nil. An update out of the filter becomes a delete, and one into it an insert.
func (b *Binding) filter(v *view, in *format.Row, record *connectors.Record) (*format.Row, *connectors.RowError) {
	keyed := b.keyed(in)
	if len(v.filters) == 0 || in.KeyOnly {
		return in, nil
	} else if in.Op == connectors.Delete && keyed {
		// Such a table would be shown the values of a row that it never had.
		return when(!b.Table.WantsBefore || !b.wasOutside(v, in, record), in), nil
	}
	if in.Change != nil && in.Change.Partial {
		if name := v.firstRead(in.Fields, func(kind connectors.Kind) bool { return kind == connectors.Absent }); name != "" {
			return nil, connectors.Refuse(connectors.BadExpression, "the filter reads %s, which this change leaves out", connectors.Quote(name))
		}
	}
	keep, err := v.keep(in.Fields, record)
	if err == nil && !keep && v.sifts && keyed && !b.Table.WantsBefore {
		return b.deleteOfFormer(in, v), nil
	} else if err != nil || in.Change == nil || in.Change.Action != format.Update {
		return when(keep, in), err
	}
	was := b.formerly(v, in, record)
	// Under a key that it has left, the row may remain from an earlier filter.
	absent := was == outside && in.Change.WholeBefore && (!keyed || b.Table.WantsBefore || !rekeys(in))
	switch {
	case keep && was == outside && in.Change.Partial:
		return nil, connectors.Refuse(connectors.MissingValue, "the row is updated into the filter, and the change leaves out some of its columns")
	case keep && absent:
		b.entered, b.entry = *in, *in.Change
		b.entered.Change, b.entry.Action, b.entry.Before, b.entry.WholeBefore = &b.entry, format.Insert, nil, false
		return &b.entered, nil
	case keep:
		return in, nil
	// A table that logs its changes is given a deleted row's values, but only if it is sure to have had them.
	case keyed && !absent, (b.logsOps || b.Table.Publishes) && was == inside:
		return b.deleteOfFormer(in, v), nil
	case b.logsOps && was == unsure && len(in.Change.Source.Key) > 0:
		gone := b.deleteOfFormer(in, v)
		gone.Fields = slices.DeleteFunc(gone.Fields, func(f format.Field) bool { return !slices.Contains(in.Change.Source.Key, f.Name) })
		return gone, nil
	}
	return nil, nil
}

func rekeys(in *format.Row) bool {
	return slices.ContainsFunc(in.Change.Before, func(old format.Field) bool {
		return slices.Contains(in.Change.Source.Key, old.Name) && !slices.Contains(in.Fields, old)
	})
}

func when(keep bool, in *format.Row) *format.Row {
	if keep {
		return in
	}
	return nil
}

// standing is where a row is, as to the filters.
type standing uint8

const (
	unsure standing = iota
	inside
	outside
)

// formerly says where an updated row was.
func (b *Binding) formerly(v *view, in *format.Row, record *connectors.Record) standing {
	// A log that keeps only its own key's former values gives the rest as null.
	if !in.Change.WholeBefore && v.firstRead(in.Change.Before, func(kind connectors.Kind) bool { return kind > connectors.Null }) == "" {
		return unsure
	}
	b.former = appendFormer(b.former[:0], in, func(string) bool { return false })
	switch was, err := v.keep(b.former, record); {
	case err != nil:
		return unsure
	case was:
		return inside
	}
	return outside
}

// wasOutside reports whether a deleted row is known to have been. Only the hub's own capture is sure of its nulls.
func (b *Binding) wasOutside(v *view, in *format.Row, record *connectors.Record) bool {
	if v.firstRead(in.Fields, func(kind connectors.Kind) bool {
		return kind == connectors.Absent || kind == connectors.Null && !b.mapper.source.Live
	}) != "" {
		return false
	}
	was, err := v.keep(in.Fields, record)
	return !was && err == nil
}

// appendFormer lays an update's former values over its fields, but for the nulls of fields that never hold one.
func appendFormer(to []format.Field, in *format.Row, neverNull func(name string) bool) []format.Field {
	to = append(to, in.Fields...)
	for _, old := range in.Change.Before {
		at := slices.IndexFunc(to, func(f format.Field) bool { return f.Name == old.Name })
		switch {
		case at < 0:
			to = append(to, old)
		case old.Value.Kind != connectors.Null || !neverNull(old.Name):
			to[at].Value = old.Value
		}
	}
	return to
}

// deleteOfFormer is the delete of an updated row as it was before. v is nil if the row is projected already.
func (b *Binding) deleteOfFormer(in *format.Row, v *view) *format.Row {
	b.former = appendFormer(b.former[:0], in, func(name string) bool {
		if v != nil && slices.Contains(in.Change.Source.Key, name) {
			return true
		} else if v != nil {
			name = v.nameOf(name)
		}
		return slices.Contains(b.Table.Key, b.Table.Find(name))
	})
	return &format.Row{Op: connectors.Delete, Fields: b.former, Change: in.Change, Adapt: in.Adapt, Untyped: in.Untyped}
}
