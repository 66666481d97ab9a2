package baselog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// latestPrefix starts the name of a key's highest value of some sequence.
const latestPrefix = "_latest_"

// fold spells the one query behind both the view and the merge: a Base with the Log since applied.
//
// A key's state is the highest sequence of its writes, that of its deletes, and for each column the
// value with the highest sequence. Maxima do not depend on order or on repeats, so neither does this.
type fold struct {
	Dialect
	*layout
}

func (f fold) list(prefix string, names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = prefix + f.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// state names the columns of the query.
func (f fold) state() []string {
	names := append(namesOf(f.columns), connectors.SequenceColumn, deleteColumn)
	for _, column := range f.values() {
		names = append(names, sequenceOf(column))
	}
	return names
}

func (f fold) unmerged() string {
	return fmt.Sprintf("%s l WHERE l.%s >= '%s'", f.QuoteTable(f.log.Name), f.Quote(arrivedColumn), f.current.logFrom())
}

// baseRows are those whose key is in the unmerged Log, for the test EXISTS, or is not.
func (f fold) baseRows(test string) string {
	touches := f.unmerged()
	for _, column := range f.key() {
		touches += fmt.Sprintf(" AND l.%[1]s = b.%[1]s", f.Quote(column.Name))
	}
	last := fmt.Sprintf("CASE WHEN b.%s > COALESCE(b.%s, '') THEN b.%[1]s ELSE b.%[2]s END", f.Quote(deleteColumn), f.Quote(connectors.SequenceColumn))
	return fmt.Sprintf("%s b WHERE b.%s = '%s'\n  AND %s\n  AND %s (SELECT 1 FROM %s)",
		f.QuoteTable(f.base.Name), f.Quote(mergedColumn), f.current, f.counts(last), test, touches)
}

func query(values []string, from string) string {
	return "SELECT " + strings.Join(values, ",\n  ") + "\nFROM " + from
}

func nested(query, alias string) string {
	return "(\n  " + strings.ReplaceAll(query, "\n", "\n  ") + "\n) " + alias
}

// changes gives each change, and each Base row that one touches, as a state of its own.
func (f fold) changes() string {
	sequence, deleted, op := f.Quote(connectors.SequenceColumn), f.Quote(deleteColumn), f.Quote(connectors.OpColumn)
	columns := f.list("", namesOf(f.columns))
	base := []string{columns, sequence, deleted}
	log := []string{
		columns,
		fmt.Sprintf("CASE WHEN %s <> 'delete' THEN %s END AS %[2]s", op, sequence),
		fmt.Sprintf("CASE WHEN %s = 'delete' THEN %s END AS %s", op, sequence, deleted),
	}
	for _, column := range f.values() {
		own := f.Quote(sequenceOf(column))
		base = append(base, fmt.Sprintf("CASE WHEN %s = %s THEN %s ELSE %[1]s END AS %[1]s", own, sameSequence, sequence))
		log = append(log, fmt.Sprintf("CASE WHEN %s IS NOT NULL OR %s(%s, ',%s,') > 0 THEN %s END AS %s",
			f.Quote(column.Name), f.Position(), f.Quote(nullsColumn), tag(column.Name), sequence, own))
	}
	return query(base, f.baseRows("EXISTS")) + "\nUNION ALL\n" + query(log, f.unmerged()+"\n  AND "+f.counts("l."+sequence))
}

// folded gives one state for each key in the unmerged Log.
func (f fold) folded() string {
	key, sequence, deleted := namesOf(f.key()), f.Quote(connectors.SequenceColumn), f.Quote(deleteColumn)
	latest := func(name, as string) string {
		return fmt.Sprintf("MAX(c.%s) OVER (PARTITION BY %s) AS %s", name, f.list("c.", key), as)
	}
	ranked := []string{f.list("c.", slices.DeleteFunc(f.state(), func(name string) bool { return name == deleteColumn })), latest(deleted, deleted)}
	var values, sequences []string
	for _, column := range f.columns {
		name, own, top := f.Quote(column.Name), "r."+f.Quote(sequenceOf(column)), f.Quote(latestPrefix+tag(column.Name))
		if column.NotNull {
			values = append(values, "r."+name)
			continue
		}
		ranked = append(ranked, latest(f.Quote(sequenceOf(column)), top))
		wins := fmt.Sprintf("%s = r.%s AND %[1]s > COALESCE(r.%[3]s, '')", own, top, deleted)
		values = append(values, f.Pick(column, "r."+name, wins)+" AS "+name)
		sequences = append(sequences, fmt.Sprintf("CASE WHEN MAX(%s) = MAX(r.%s) THEN %s ELSE MAX(%[1]s) END AS %[4]s",
			own, sequence, sameSequence, f.Quote(sequenceOf(column))))
	}
	values = append(values, fmt.Sprintf("MAX(r.%s) AS %[1]s, MAX(r.%s) AS %[2]s", sequence, deleted))
	return query(append(values, sequences...), nested(query(ranked, nested(f.changes(), "c")), "r")) + "\nGROUP BY " + f.list("r.", key)
}

// states is what follows FROM to read every key's state. Untouched rows of Base pass straight through.
func (f fold) states() string {
	return nested(query([]string{f.list("", f.state())}, f.baseRows("NOT EXISTS"))+"\nUNION ALL\n"+f.folded(), "s")
}

// publish points the view at the current Base.
func (f fold) publish() []string {
	return f.ReplaceView(f.view, query([]string{f.list("", namesOf(f.columns))}, f.states())+
		fmt.Sprintf("\nWHERE %s > COALESCE(%s, '')\n  AND 'sinkhub base-log 1: base %s, %d columns' <> ''",
			f.Quote(connectors.SequenceColumn), f.Quote(deleteColumn), f.current, len(f.columns)))
}

// fill makes a partition of Base from an expression for each of its columns. The rest are null.
func (f fold) fill(base *connectors.Table, id baseID, expressions map[string]string, from string) []string {
	var columns, values []string
	for _, name := range namesOf(base.Columns) {
		if value, given := expressions[name]; given {
			columns, values = append(columns, name), append(values, value)
		} else if name != mergedColumn {
			columns, values = append(columns, name), append(values, "NULL")
		}
	}
	return f.Fill(f.base, string(id), columns, strings.Join(values, ", "), from)
}
