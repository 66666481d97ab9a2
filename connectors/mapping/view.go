package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// view is one source table as the definition delivers it.
type view struct {
	tableRules
	// table has the delivered columns and key.
	table *connectors.SourceTable
	// published is made when it is first needed.
	published *connectors.SourceTable
	// filters has the source's own, and the table's.
	filters []Expression
	// shardField is the shard key, if there is one.
	shardField []format.Field
	// projects says that the delivered fields differ from the source's.
	projects bool
	sifts    bool
	// recent has what each field of the last row is delivered as. Rows mostly repeat it.
	recent []rename
	// unfit says why no row can be delivered, and lacks names the columns that per_table lists in vain.
	unfit, lacks error
}

// mostViews bounds them where a decoder gives a new table with each record.
const mostViews = 10_000

// viewOf takes nil for rows that name no table.
func (m *Mapper) viewOf(source *connectors.SourceTable) *view {
	if m.lastView != nil && m.lastSource == source {
		return m.lastView
	}
	v := m.views[source]
	if v == nil {
		if v = m.newView(source); len(m.views) >= mostViews || m.views == nil {
			m.views = map[*connectors.SourceTable]*view{}
		}
		m.views[source] = v
	}
	m.lastSource, m.lastView = source, v
	return v
}

func (m *Mapper) viewOfRow(in *format.Row) *view {
	if in.Change == nil {
		return m.viewOf(nil)
	}
	return m.viewOf(in.Change.Source)
}

func (m *Mapper) newView(source *connectors.SourceTable) *view {
	v := &view{table: m.shaper.table(source)}
	if m.source.Filter.Program != nil {
		v.filters = append(v.filters, m.source.Filter)
	}
	if source == nil {
		return v
	}
	v.sifts = m.source.Sifts != nil && m.source.Sifts(source)
	v.tableRules, v.unfit = m.source.rulesFor(source)
	for _, entry := range v.entries {
		if entry.Filter.Program != nil {
			v.filters = append(v.filters, entry.Filter.with(m.source.Reading()))
			v.unfit = errors.Join(v.unfit, lacking(v.table, "filter", entry.Filter.Fields()))
		}
		v.projects = v.projects || len(entry.Columns)+len(entry.Drop)+len(entry.Rename) > 0
		v.lacks = errors.Join(v.lacks, lacking(v.table, "columns", entry.Columns), lacking(v.table, "drop", entry.Drop))
	}
	for _, r := range v.renames {
		v.lacks = errors.Join(v.lacks, lacking(v.table, "rename", []string{r.from}))
	}
	if v.projects = v.projects || v.shard != nil; v.projects {
		v.unfit = errors.Join(v.unfit, v.projectTable())
	}
	return v
}

// lacking names those of a setting's columns that a table is known not to have.
func lacking(table *connectors.SourceTable, setting string, names []string) (err error) {
	for _, name := range names {
		if len(table.Columns) > 0 && !table.Open && !slices.ContainsFunc(table.Columns, func(c connectors.Column) bool { return strings.EqualFold(c.Name, name) }) {
			err = errors.Join(err, fmt.Errorf("it has no column %q, which is under %s", name, setting))
		}
	}
	return err
}

func (v *view) projectTable() (err error) {
	from, to := v.table, *v.table
	v.table, to.Columns, to.Key = &to, nil, nil
	for _, name := range from.Key {
		if to.Key = append(to.Key, v.nameOf(name)); !v.keeps(name) {
			err = errors.Join(err, fmt.Errorf("the column %q is in its key and cannot be left out", name))
		}
	}
	for _, column := range from.Columns {
		name := v.nameOf(column.Name)
		for _, r := range v.renames {
			if name == column.Name && strings.EqualFold(r.to, name) && !strings.EqualFold(r.from, name) {
				err = errors.Join(err, fmt.Errorf("the column %q is renamed to %q, and it has a column of that name", r.from, r.to))
			}
		}
		if v.shard != nil && strings.EqualFold(name, v.shard.Column) {
			err = errors.Join(err, fmt.Errorf("it has a column %q, so its shard_key needs another name", name))
		}
		if column.Name = name; name != "" {
			to.Columns = append(to.Columns, column)
		}
	}
	if v.shard == nil {
		return err
	}
	value, unnamed := v.shard.valueFor(from)
	if utf8.RuneCountInString(value) > longestShard {
		unnamed = fmt.Errorf("the value of its shard_key has over %d characters", longestShard)
	}
	v.shardField = []format.Field{{Name: v.shard.Column, Value: connectors.TextValue(value)}}
	if len(to.Columns) > 0 {
		to.Columns = append(to.Columns, v.shardColumn())
	}
	if len(to.Key) > 0 {
		to.Key = append(to.Key, v.shard.Column)
	}
	return errors.Join(err, unnamed)
}

func (v *view) shardColumn() connectors.Column {
	return connectors.Column{Name: v.shard.Column, Type: connectors.Type{Kind: connectors.Text, Length: longestShard}, NotNull: true}
}

// Admits says why per_table does not suit the table that a row comes from. A live source's tables are vetted
// as they are now, and its older changes may rightly lack a column.
func (m *Mapper) Admits(source *connectors.SourceTable) error {
	v := m.viewOf(source)
	if m.source.Live {
		return blameEntry(source, v.unfit)
	}
	return blameEntry(source, errors.Join(v.unfit, v.lacks))
}

// Vet says why per_table does not suit some of a source's tables, as they are now.
func (m *Mapper) Vet(tables ...*connectors.SourceTable) (err error) {
	for _, table := range tables {
		v := m.viewOf(table)
		err = errors.Join(err, blameEntry(table, errors.Join(v.unfit, v.lacks)))
	}
	return err
}

// suitsKey refuses a target in which rows of different shards would still meet.
func (v *view) suitsKey(table *connectors.Table) error {
	if v.shard == nil || len(table.Key) == 0 || table.Raw || slices.Contains(table.Key, table.Find(v.shard.Column)) {
		return nil
	}
	return fmt.Errorf("the key of %s lacks %q, which keeps the rows of %s apart from other shards'. Add that column to the key as varchar(%d), "+
		"or if no key is ever in two shards, even as a row moves, give the table shard_key: none under per_table", table.Name, v.shard.Column, v.table.Name(), longestShard)
}

// projected is storage for a row as it is delivered.
type projected struct {
	row            format.Row
	change         format.Change
	fields, before []format.Field
}

// project returns a row with its delivered fields. It is valid until the next call.
func (m *Mapper) project(v *view, in *format.Row) *format.Row {
	if !v.projects {
		return in
	}
	p := &m.projected
	p.fields = append(v.appendFields(p.fields[:0], in.Fields), v.shardField...)
	p.before = p.before[:0]
	for _, old := range in.Change.Before {
		if old.Name = v.nameOf(old.Name); old.Name != "" {
			p.before = append(p.before, old)
		}
	}
	p.row, p.change = *in, *in.Change
	p.row.Fields, p.row.Whole, p.row.Line, p.row.Change = p.fields, false, false, &p.change
	p.change.Source, p.change.Before = v.table, p.before
	return &p.row
}

func (v *view) appendFields(to, from []format.Field) []format.Field {
	for i, field := range from {
		if i == len(v.recent) {
			v.recent = append(v.recent, rename{})
		}
		if v.recent[i].from != field.Name {
			name := strings.Clone(field.Name) // which may point into a record
			v.recent[i] = rename{name, v.nameOf(name)}
		}
		if field.Name = v.recent[i].to; field.Name != "" {
			to = append(to, field)
		}
	}
	return to
}
