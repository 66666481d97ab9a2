package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// maxReplaced bounds what one replacement may make of a value.
const maxReplaced = 64 * connectors.MB

// shaper applies select and transform to a copy of each row, since a row may be mapped twice.
type shaper struct {
	ShapeSettings
	reading connectors.Reading
	names   []string
	paths   []getter
	// typesTimes has the text of a source table's time columns read as times.
	typesTimes bool

	row    format.Row
	change format.Change
	// Storage that each row reuses.
	typed, fields, former, scope []format.Field
}

func newShaper(source *SourceSettings, typesTimes bool) shaper {
	s := shaper{ShapeSettings: source.ShapeSettings, reading: source.Reading(), typesTimes: typesTimes}
	s.Transform = slices.Clone(s.Transform)
	for i := range s.Transform {
		edit := &s.Transform[i]
		edit.Expr, edit.DropIf = edit.Expr.with(s.reading), edit.DropIf.with(s.reading)
	}
	for i := range s.Select {
		path, _ := (&Rule{From: s.Select[i].Field}).compile()
		s.names, s.paths = append(s.names, s.Select[i].name(i)), append(s.paths, path)
	}
	return s
}

func (s *shaper) active() bool { return len(s.Select)+len(s.Transform) > 0 || s.typesTimes }

// check says why rows of this many fields can never be shaped. Zero is an unknown number.
func (s *shaper) check(width int, changes bool) error {
	for _, selected := range s.Select {
		if width > 0 && selected.Position > width {
			return fmt.Errorf("select reads field %d, and the source has %d", selected.Position, width)
		}
	}
	width = cmp.Or(len(s.Select), width)
	for _, edit := range s.Transform {
		if width > 0 && edit.Position > width {
			return fmt.Errorf("transform reads field %d, and the source has %d", edit.Position, width)
		} else if changes && (edit.DropIf.Program != nil || edit.Position > 0) {
			return errors.New("a change may leave fields out or move a row out of a condition; under transform use field, and filter in place of drop_if")
		}
	}
	if changes && len(s.Select) > 0 {
		return errors.New("select is not for a change stream; choose columns under per_table")
	}
	return nil
}

// shape returns the row to go on with, which is valid until the next call, or nil if it is dropped.
func (s *shaper) shape(in *format.Row, record *connectors.Record) (_ *format.Row, err *connectors.RowError) {
	if !s.active() {
		return in, nil
	}
	s.row = *in
	s.typed = append(s.typed[:0], in.Fields...)
	s.row.Fields, s.row.Whole, s.row.Line = s.typed, false, false
	if s.typesTimes && in.Change != nil && in.Adapt == nil {
		s.typeTimes(s.typed, in.Change.Source.Columns)
	}
	if len(s.Select) > 0 && !in.KeyOnly {
		if err := s.choose(in.Untyped || record.Stream.Untyped); err != nil {
			return nil, err
		}
	}
	if dropped, err := s.edit(s.row.Fields, record, false); dropped || err != nil {
		return nil, err
	}
	if in.Change != nil && len(in.Change.Before) > 0 {
		s.shapeFormer(in, record)
	}
	return &s.row, nil
}

// shapeFormer spells an update's former values as they were stored. An expression may read any field, so the
// whole former row is shaped.
func (s *shaper) shapeFormer(in *format.Row, record *connectors.Record) {
	s.change, s.row.Change = *in.Change, &s.change
	s.former = appendFormer(s.former[:0], in, func(name string) bool { return slices.Contains(in.Change.Source.Key, name) })
	if s.typesTimes && in.Adapt == nil {
		s.typeTimes(s.former, in.Change.Source.Columns)
	}
	// A former value that cannot be shaped was never stored, and must not cost the row that mends it.
	if _, err := s.edit(s.former, record, true); err != nil {
		s.change.WholeBefore = false
	}
	s.change.Before = slices.DeleteFunc(s.former, func(old format.Field) bool {
		given := slices.ContainsFunc(in.Change.Before, func(f format.Field) bool { return f.Name == old.Name })
		return old.Value.Kind == connectors.Absent || !given && slices.Contains(s.row.Fields, old)
	})
}

// typeTimes leaves a value that names no instant, such as a zero date, as text.
func (s *shaper) typeTimes(fields []format.Field, columns []connectors.Column) {
	for i := range min(len(columns), len(fields)) {
		field := &fields[i]
		if kind := columns[i].Type.Kind; field.Value.Kind == connectors.Text && field.Name == columns[i].Name &&
			(kind == connectors.Timestamp || kind == connectors.Date) {
			value, column := field.Value, connectors.Column{Type: connectors.Type{Kind: kind, Scale: 9}}
			if column.Convert(&value, &s.reading) == nil {
				field.Value = value
			}
		}
	}
}

func (s *shaper) choose(untyped bool) (err *connectors.RowError) {
	how := s.reading
	how.Untyped, s.fields = untyped, s.fields[:0]
	for i := range s.Select {
		selected := &s.Select[i]
		value := selected.Value.Value
		switch {
		case selected.Position > len(s.typed):
			return tooFew(len(s.typed), selected.Position)
		case selected.Position > 0:
			value = s.typed[selected.Position-1].Value
		case selected.Field != "":
			if value, err = s.paths[i](s.typed, nil); err != nil {
				return err
			} else if value.Kind == connectors.Absent {
				value.Kind = connectors.Null
			}
		}
		if selected.Pattern.Given() && value.Kind > connectors.Null && value.String() != "" {
			text, err := selected.Pattern.Respell(value.String())
			if err != nil {
				return connectors.Refuse(connectors.WrongType, "%v", err).In(s.names[i])
			}
			value = connectors.TextValue(text)
		}
		if column := (connectors.Column{Name: s.names[i], Type: selected.Type.Type}); column.Type.Kind != connectors.Absent {
			if s.typesTimes {
				compactDate(&value, column.Type.Kind)
			}
			if err := column.Convert(&value, &how); err != nil {
				return err
			}
		}
		s.fields = append(s.fields, format.Field{Name: s.names[i], Value: value})
	}
	s.row.Fields = s.fields
	return nil
}

func tooFew(fields, position int) *connectors.RowError {
	return connectors.Refuse(connectors.MissingValue, "the row has %d fields, and field %d is wanted", fields, position)
}

// edit applies transform. If it is to go on past a field that fails, that field becomes absent.
func (s *shaper) edit(fields []format.Field, record *connectors.Record, goOn bool) (dropped bool, failed *connectors.RowError) {
	for i := range s.Transform {
		edit := &s.Transform[i]
		if edit.Position > len(fields) && len(fields) > 0 {
			return false, tooFew(len(fields), edit.Position)
		}
		for at := range fields {
			var err *connectors.RowError
			field := &fields[at]
			switch {
			case edit.given() && edit.Position != at+1 && (edit.Field == "" || !strings.EqualFold(edit.Field, field.Name)):
			case edit.replaces():
				err = edit.replace(&field.Value)
			default:
				dropped, err = s.compute(edit, &field.Value, fields, record)
			}
			switch {
			case err != nil && goOn:
				field.Value, failed = connectors.Value{}, err
			case err != nil:
				return false, err.In(field.Name)
			case dropped:
				return true, nil
			}
		}
	}
	return false, failed
}

func (e *Edit) replace(v *connectors.Value) *connectors.RowError {
	if v.Kind != connectors.Text {
		return nil
	}
	// The size is reckoned first, so that no value can take all memory.
	size, groups := len(v.Text), strings.Count(e.With, "$")
	if e.Replace != "" {
		size += strings.Count(v.Text, e.Replace) * len(e.With)
	} else if size*(len(e.With)+groups) > int(maxReplaced) {
		e.Match.ReplaceAllStringFunc(v.Text, func(match string) string {
			size += len(e.With) + groups*len(match)
			return ""
		})
	}
	switch {
	case size > int(maxReplaced):
		return connectors.Refuse(connectors.TooLong, "the replacement would make more than %s of it", maxReplaced)
	case e.Replace != "":
		v.Text = strings.ReplaceAll(v.Text, e.Replace, e.With)
	default:
		v.Text = e.Match.ReplaceAllString(v.Text, e.With)
	}
	return nil
}

func (s *shaper) compute(edit *Edit, v *connectors.Value, fields []format.Field, record *connectors.Record) (dropped bool, err *connectors.RowError) {
	value, text := *v, *v
	if value.Kind == connectors.Date { // its midnight in the source's zone, as for a time
		value = connectors.TextValue(value.String())
		if err := instant.Convert(&value, &s.reading); err != nil {
			return false, err
		}
	}
	if text.Kind > connectors.Null && text.Kind != connectors.Bytes {
		text = plainText(text, s.reading.Zone)
	}
	s.scope = append(s.scope[:0], format.Field{Name: "value", Value: value}, format.Field{Name: "text", Value: text})
	for _, field := range fields {
		if field.Name != "value" && field.Name != "text" {
			s.scope = append(s.scope, field)
		}
	}
	if edit.Expr.Program != nil {
		*v, err = edit.Expr.Eval(s.scope, record)
		return false, err
	}
	verdict, err := edit.DropIf.Eval(s.scope, record)
	if err == nil && verdict.Kind != connectors.Bool {
		err = connectors.Refuse(connectors.BadExpression, "drop_if gave %s, not true or false", verdict.Kind)
	}
	return verdict.Int != 0, err
}

// table is a source's table as its rows are once they are shaped. What is computed becomes text.
func (s *shaper) table(source *connectors.SourceTable) *connectors.SourceTable {
	if source == nil || len(s.Select)+len(s.Transform) == 0 {
		return source
	}
	shaped := *source
	if shaped.Columns = slices.Clone(source.Columns); len(s.Select) > 0 {
		shaped.Columns, shaped.Key = nil, nil
	}
	keyNames := make([]string, len(source.Key))
	for i, selected := range s.Select {
		column := connectors.Column{Type: connectors.TypeFor(selected.Value.Value)}
		for at, from := range source.Columns {
			if at+1 == selected.Position || strings.EqualFold(from.Name, selected.Field) {
				column = from
				if part := slices.Index(source.Key, from.Name); part >= 0 {
					keyNames[part] = s.names[i]
				}
			}
		}
		column.Name, column.Type = s.names[i], cmp.Or(selected.Type.Type, column.Type)
		shaped.Columns = append(shaped.Columns, column)
	}
	if len(s.Select) > 0 && !slices.Contains(keyNames, "") {
		shaped.Key = keyNames
	}
	for _, edit := range s.Transform {
		for at := range shaped.Columns {
			column := &shaped.Columns[at]
			if edit.Expr.Program != nil && (edit.Position == at+1 || strings.EqualFold(edit.Field, column.Name)) {
				*column = connectors.Column{Name: column.Name, Type: connectors.Type{Kind: connectors.Text}}
			}
		}
	}
	return &shaped
}
