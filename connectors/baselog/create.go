package baselog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// CreateTable makes whichever of Log, Base and the view are missing, the view last.
func (s *Sink) CreateTable(ctx context.Context, name string, columns []connectors.Column, key []string) error {
	return s.engine.Exclusively(ctx, name, func() error {
		l, err := s.read(ctx, name)
		if errors.Is(err, connectors.ErrNoTable) {
			l, err = s.create(ctx, name, columns, key)
		}
		if err != nil {
			return err
		}
		return s.align(ctx, l)
	})
}

// create makes the tables, and chooses the Base that the view is to read.
func (s *Sink) create(ctx context.Context, name string, columns []connectors.Column, key []string) (*layout, error) {
	l, err := s.name(name)
	if err != nil {
		return nil, err
	}
	_, noBase := s.describeOwn(ctx, l.base)
	if noBase != nil && !errors.Is(noBase, connectors.ErrNoTable) {
		return nil, noBase
	}
	if err = s.readLog(ctx, l); errors.Is(err, connectors.ErrNoTable) && noBase != nil {
		if err = s.createLog(ctx, l, columns, key); err == nil {
			err = s.readLog(ctx, l)
		}
	}
	if err == nil && noBase != nil {
		nullable := slices.Clone(l.columns)
		for i := range nullable {
			nullable[i].NotNull = false // the row of a truncate has no key
		}
		declared := append(s.declare(nullable), s.sequences(fold{s.engine, l}.state()[len(l.columns):]...)...)
		err = s.exec(ctx, s.engine.Create(l.base, declared, [][]string{append([]string{mergedColumn}, namesOf(l.key())...)}))
	}
	if err != nil {
		return nil, gone(l.log, err)
	}
	// Only whole partitions exist, so a view that was dropped can go on from the newest.
	bases, err := s.bases(ctx, l)
	if err != nil {
		return nil, err
	} else if len(bases) > 0 {
		l.current = baseID(bases[len(bases)-1])
		return l, nil
	}
	if l.current = firstID(s.Now()); s.settings.FirstBase != "" {
		err = s.copyFirstBase(ctx, l)
	}
	return l, err
}

// PlanTable settles the columns and the key, which is the columns that are NotNull.
func (s *Sink) PlanTable(ctx context.Context, name string, columns []connectors.Column, key []string) (*connectors.Table, error) {
	table := &connectors.Table{Name: name, Owned: true, Logs: true}
	if s.settings.FirstBase != "" {
		first, err := s.firstBase(ctx)
		if err != nil {
			return nil, err
		}
		table.Columns = slices.Clone(first.Columns)
		if len(key) == 0 {
			for _, at := range first.Key {
				key = append(key, first.Columns[at].Name)
			}
		}
	}
	for _, column := range columns {
		if column.Native = ""; table.Find(column.Name) < 0 {
			table.Columns = append(table.Columns, column)
		}
	}
	table.Columns = slices.DeleteFunc(table.Columns, func(c connectors.Column) bool { return stamped.Find(c.Name) >= 0 })
	if len(s.key) > 0 {
		key = s.key
	}
	switch {
	case len(table.Columns) == 0:
		return nil, fault("nothing gives the columns of %s; declare them under the sink's columns, or name a table as merge: {first_base: NAME}", name)
	case len(key) == 0:
		return nil, fault("mode: base-log needs a key for %s and the source gives none; set key", name)
	}
	for i := range table.Columns {
		table.Columns[i].NotNull = false
		if err := s.checkColumn(table.Columns[i].Name, i); err != nil {
			return nil, fault("cannot create %s: %w", name, err)
		}
	}
	for _, part := range key {
		at := table.Find(part)
		if at < 0 {
			return nil, fault("key: %s would have no column %s", name, connectors.Quote(part))
		}
		table.Columns[at].NotNull, table.Key = true, append(table.Key, at)
	}
	return table, nil
}

func (s *Sink) createLog(ctx context.Context, l *layout, columns []connectors.Column, key []string) error {
	table, err := s.PlanTable(ctx, l.view, columns, key)
	if err != nil {
		return err
	}
	index := namesOf((&layout{columns: table.Columns}).key())
	declared := slices.Concat(s.declare(table.Columns), s.sequences(connectors.OpColumn, connectors.SequenceColumn, nullsColumn), s.declare(connectors.OriginColumns()))
	// With the sequence in it, Log's index refuses any key that is too long for Base's.
	return s.exec(ctx, s.engine.Create(l.log, declared, [][]string{{arrivedColumn}, append(index, connectors.SequenceColumn)}))
}

func (s *Sink) checkColumn(name string, others int) error {
	switch {
	case isReserved(name):
		return fmt.Errorf("mode: base-log keeps the column name %s for itself", connectors.Quote(name))
	case others >= s.engine.MaxColumns():
		return fmt.Errorf("mode: base-log allows %d columns here", s.engine.MaxColumns())
	}
	return s.engine.CheckColumn(name)
}

func (s *Sink) declare(columns []connectors.Column) (declared []string) {
	for _, column := range columns {
		text := s.engine.Quote(column.Name) + " " + s.engine.TypeOf(column)
		if column.NotNull {
			text += " NOT NULL"
		}
		declared = append(declared, text)
	}
	return declared
}

func (s *Sink) sequences(names ...string) (declared []string) {
	for _, name := range names {
		declared = append(declared, s.engine.Quote(name)+" "+s.engine.SequenceType())
	}
	return declared
}

func (s *Sink) firstBase(ctx context.Context) (*connectors.Table, error) {
	first, err := s.engine.Describe(ctx, s.settings.FirstBase)
	if errors.Is(err, connectors.ErrNoTable) {
		return nil, fault("first_base: there is no table %s", connectors.Quote(s.settings.FirstBase))
	}
	return first, err
}

// copyFirstBase gives an existing table's rows a sequence below that of any change.
func (s *Sink) copyFirstBase(ctx context.Context, l *layout) error {
	first, err := s.firstBase(ctx)
	if err != nil {
		return err
	}
	f, expressions := fold{s.engine, l}, map[string]string{connectors.SequenceColumn: "'0'"}
	var key []string
	for _, column := range l.columns {
		at := first.Find(column.Name)
		if at < 0 && column.NotNull {
			return fault("first_base: %s lacks the key column %s", first.Name, connectors.Quote(column.Name))
		} else if at < 0 {
			continue
		}
		expressions[column.Name], expressions[sequenceOf(column)] = f.Quote(first.Columns[at].Name), sameSequence
		if column.NotNull {
			key = append(key, expressions[column.Name])
		}
	}
	counted, err := s.engine.Values(ctx, fmt.Sprintf("SELECT COUNT(*) AS n FROM (SELECT %s FROM %s GROUP BY %[1]s HAVING COUNT(*) > 1 OR %[3]s IS NULL) d",
		strings.Join(key, ", "), f.Whole(first), strings.Join(key, " IS NULL OR ")))
	if count := strings.Join(counted, ""); err != nil || count != "0" {
		return cmp.Or(err, fault("first_base: in %s, %s of the keys are null or have more than one row", first.Name, count))
	}
	base, err := s.describeOwn(ctx, l.base)
	if err != nil {
		return err
	}
	return s.exec(ctx, f.fill(base, l.current, expressions, f.Whole(first)))
}

// AddColumn widens Log, then Base, then the view.
func (s *Sink) AddColumn(ctx context.Context, name string, column connectors.Column) error {
	return s.engine.Exclusively(ctx, name, func() error {
		l, err := s.read(ctx, name)
		if err != nil {
			return err
		}
		if isReserved(column.Name) || l.stored.Find(column.Name) < 0 {
			if err := s.checkColumn(column.Name, len(l.columns)); err != nil {
				return connectors.Refuse(connectors.UnknownField, "%v", err).In(column.Name)
			}
			added := s.declare([]connectors.Column{{Name: column.Name, Type: column.Type}})[0]
			if err := s.engine.Exec(ctx, s.engine.AddColumn(l.log.Name, added)); err != nil {
				return err
			}
		}
		if l, err = s.read(ctx, name); err != nil {
			return err
		}
		return s.align(ctx, l)
	})
}

// align gives Base and the view every column of Log.
func (s *Sink) align(ctx context.Context, l *layout) error {
	base, err := s.describeOwn(ctx, l.base)
	if err != nil || l.shown == len(l.columns) {
		return gone(l.base, err)
	}
	has := namesOf(base.Columns)
	var statements []string
	for _, column := range l.values() {
		if !slices.Contains(has, column.Name) {
			statements = append(statements, s.engine.AddColumn(l.base.Name, s.declare([]connectors.Column{column})[0]))
		}
		if !slices.Contains(has, sequenceOf(column)) {
			statements = append(statements, s.engine.AddColumn(l.base.Name, s.sequences(sequenceOf(column))[0]))
		}
	}
	return s.exec(ctx, append(statements, fold{s.engine, l}.publish()...))
}

// exec never gives a RowError: no one row is to blame for these statements.
func (s *Sink) exec(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		err := s.engine.Exec(ctx, statement)
		if _, aboutRow := errors.AsType[*connectors.RowError](err); aboutRow {
			return connectors.TargetFault(errors.New(err.Error()))
		} else if err != nil {
			return err
		}
	}
	return nil
}
