package connectors

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// Sink writes batches to one target. The hub calls it from one goroutine at a time.
type Sink interface {
	// Write blocks until every row is durably stored, and keeps no buffer. It bounds its own waits
	// and does not retry. Its error decides what the hub does next:
	//
	//   - a *RowError means that some row is bad. The hub halves the batch until it finds it, so the
	//     failed call must have stored nothing, or be harmless to repeat.
	//   - Verdicts gives an outcome for each row.
	//   - an error marked with TargetFault blocks the connector at once.
	//   - any other error is retried, and blocks the connector if it lasts.
	Write(ctx context.Context, batch *Batch) error
	Close() error
}

// Describer is a sink with columns, a key, or a target that can be checked. Any other sink is
// given an open table with origin columns.
type Describer interface {
	// Describe reads the target afresh and changes nothing. It returns a new Table each time, or
	// an error that wraps ErrNoTable.
	Describe(ctx context.Context, table string) (*Table, error)
}

// Editor is a sink that can make and widen tables.
type Editor interface {
	// CreateTable makes an owned table unless it exists. key is the source's, for a sink whose
	// settings give none. A table without a key gets origin columns.
	CreateTable(ctx context.Context, table string, columns []Column, key []string) error
	// AddColumn adds a nullable column. A *RowError means that this table can never have it.
	AddColumn(ctx context.Context, table string, column Column) error
}

// Truncater is a sink that can remove every row of a table.
type Truncater interface {
	// Truncate confirms the lease itself, so that a late call takes none of a successor's rows.
	Truncate(ctx context.Context, table *Table, lease *Lease) error
}

// Voider is a sink that keeps rows by key and cannot remove them all, but can have them stop counting.
type Voider interface {
	// Void takes a batch of one marker, a row with only the columns that the hub fills. The rows that sort before
	// it no longer count, whenever they arrive. It confirms the lease itself.
	Void(ctx context.Context, marker *Batch) error
}

// Patcher is the settings of a sink that can keep the stored values of the columns that an update leaves out.
// Any other sink is given whole rows by a change log.
type Patcher interface {
	Patches() bool
}

// Mixer is the settings of a sink whose one target can take many tables of a live source. Each row then has TableColumn.
type Mixer interface {
	MixesTables()
}

// Scripter is a sink with work to do around a job's run, such as a user's SQL or clearing a folder.
type Scripter interface {
	// Resets says that Before may remove rows, so that a run which was killed must start again whole.
	Resets() bool
	// Before is called once for a run's target tables, after all that can be checked and before any write.
	Before(ctx context.Context, tables []string) error
	// After is called once every row of the run is delivered. A kill can have it called again.
	After(ctx context.Context, tables []string) error
}

// Scripted is the settings of a Scripter.
type Scripted interface {
	// Script names a setting that is given and that only a job's run carries out, or is "".
	Script() string
}

// Shaper is a Scripter whose Before may create or alter a table, which can then be checked only afterwards.
type Shaper interface {
	Shapes(table string) bool
}

// Planner is an Editor that can say what CreateTable would do.
type Planner interface {
	// PlanCreate reads the target and changes nothing.
	PlanCreate(ctx context.Context, table string, columns []Column, key []string) (*Plan, error)
}

// Plan is a table as it would be created.
type Plan struct {
	Statement string
	// Columns are those that were asked for, each with the type that it would get as its Native.
	Columns []Column
	// Notes name the rare values that some of them would not keep.
	Notes []string
}

// Narrower is an Editor whose new columns cannot hold every value of some types.
type Narrower interface {
	// Narrows says which values a new column of this type would refuse or cut, or is "".
	Narrows(Type) string
}

// TimeLister is a sink whose tables are open, but may know that some fields hold times.
type TimeLister interface {
	// TimeFields names those that take a time in RFC 3339.
	TimeFields(ctx context.Context, table string) ([]string, error)
}

// Drafter is the settings of a sink whose tables are made with SQL.
type Drafter interface {
	// CreateStatement spells a CREATE TABLE for a person to read and run. It needs no connection.
	CreateStatement(table string, columns []Column, key []string) string
}

// ErrNoTable says that the target table does not exist.
var ErrNoTable = errors.New("table does not exist")

// SinkType is one kind of sink, as a definition's `type` names it.
type SinkType struct {
	Name    string
	Summary string
	Rule    Rule
	// JobSize, if set, is a job's default for the rule's size.
	JobSize Size
	// Settings returns a pointer to an empty struct whose tags declare each setting:
	//
	//	yaml:"name"      its key; a struct with no such tag is embedded
	//	help:"…"         one or two sentences for the reference and the JSON Schema
	//	default:"…"      as it would be written in YAML
	//	required:"true"
	//	example:"…"      what `init` writes for it; "-" for nothing
	//	enum:"a,b"
	//	min:"1" max:"9"  bounds for an integer
	//	secret:"true"    never shown; secret:"url" hides only a URL's password
	//	path:"true"      a file name, relative to the definition's folder
	//	target:"true"    the name that the hub passes as Table.Name
	//
	// Fields may be string, bool, int, time.Duration, Size, []string, map[string]string or a struct.
	// A struct may have a method Validate() error for rules that need no connection.
	Settings func() SinkSettings
}

// SinkSettings is a sink's part of a definition.
type SinkSettings interface {
	// Open neither waits for the target nor changes it, so that `check` can call it.
	Open(env Env) (Sink, error)
}

// Rule says when a batch is written: after Interval or at Size, whichever comes first.
type Rule struct {
	Interval time.Duration
	Size     Size
}

// The default batch rules.
var (
	WarehouseRule = Rule{5 * time.Minute, 64 * MB}
	StoreRule     = Rule{20 * time.Second, 4 * MB}
	DatabaseRule  = Rule{20 * time.Second, 512 * KB}
)

// Env is what the hub gives a connector beside its settings.
type Env struct {
	// Connector is the definition's name.
	Connector string
	// Columns are those that the definition declares. The hub adds them to an open table itself.
	Columns []Column
	// Positions are the columns under by_position.
	Positions []string
	// Changes says that the source is a stream of inserts, updates and deletes.
	Changes bool
	// Live says that the hub itself follows the source's log.
	Live bool
	// Scans says that the source is a Scanner, whose tables may have keys.
	Scans bool
	// Includes says whether the definition selects a table, and Zone is that of the source's times that name none.
	Includes func(*SourceTable) bool
	Zone     *time.Location
	// Patterns are the source's setting tables.
	Patterns []string
	// Hub is the same on every node of one hub, and differs between hubs.
	Hub string
	// WholeRows asks a change log for the values that an update did not touch, even if it must look them up.
	WholeRows bool
	// TwoWay says that another connector delivers the other way; see WriterMark.
	TwoWay bool
	// Conflicts is that pair's policy for this direction, and KeepsSchema says that the other one makes tables and columns.
	Conflicts   Policy
	KeepsSchema bool
	Topics      Topics
	Logger      *slog.Logger
}

// Topics writes to the hub's own brokers.
type Topics interface {
	// Ensure creates the topic unless it exists.
	Ensure(topic string, partitions int) error
	// Produce stores each record's key, value, headers and time. Its errors are a sink's.
	Produce(ctx context.Context, topic string, records []Record) error
}
