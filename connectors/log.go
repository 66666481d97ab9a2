package connectors

import "context"

// Follower is the settings of a Scanner that can also follow its databases' change logs.
type Follower interface {
	// Reads says what the definition asks for: the rows as they are, their changes, or both.
	Reads() (rows, changes bool)
}

// Logged is a Scanner that has change logs.
type Logged interface {
	// Logs gives one for each server, without connecting. They last until the source is closed.
	Logs() ([]Log, error)
}

// Log is one server's change log. The hub keeps its position and what is known of its tables. Its
// methods may be called while Follow runs, and by other processes. Errors are a Source's.
type Log interface {
	// Name tells it from the source's other logs. It has no secret in it, and is empty if there are none.
	// The hub makes it the Server of each event's table.
	Name() string
	// Tables lists what the definition selects now.
	Tables(ctx context.Context) ([]LoggedTable, error)
	// Selects reports, by name alone, whether the definition would select a table.
	Selects(*SourceTable) bool
	// Check changes nothing. The hub calls it before each Follow, and follows no log that has a fault.
	Check(ctx context.Context) ([]Finding, error)
	// Begin makes what following needs at the server, in place of any that was there. From the position
	// on, Follow gives every change that a later scan could miss.
	Begin(ctx context.Context) (Position, error)
	// Follow gives the committed changes of the selected tables, in order, until ctx ends or either side
	// fails. The receiver may take any time. If the log no longer holds from, or is another server's,
	// the error is a *LostLog.
	Follow(ctx context.Context, from Position, to Receiver) error
	// Stored says that the log before a position is not needed again. It does not wait.
	Stored(Position)
	// Settle returns once a new scan would see every change that Follow has given or passed over, and
	// every one that it will not give.
	Settle(ctx context.Context) error
	// End is past all that is committed now. Follow reaches it within about a second of catching up, even on
	// an idle server, and only after it has given each table's shape as it was when End was called.
	End(ctx context.Context) (Position, error)
	// Passed reports whether at is end, or later.
	Passed(at, end Position) bool
	// Standing measures the log against a position. It is cheap enough for status.
	Standing(ctx context.Context, at Position) (LogStanding, error)
	// Drop removes whatever Begin has made. It succeeds if nothing is there.
	Drop(ctx context.Context) error
}

// LoggedTable is a selected table. One that is not Followed, such as a view, is only copied.
type LoggedTable struct {
	*SourceTable
	Followed bool
}

// Receiver takes a log's events, on Follow's goroutine.
type Receiver interface {
	// Take copies what it needs of the event, but for its Table.
	Take(*LogEvent) error
	// Reached comes between transactions, with a position from which Follow gives exactly what is still to come.
	Reached(Position) error
	// Known lists the followed tables by Name, each as the last event that was taken left it.
	Known() map[string]KnownTable
}

// KnownTable is a table as its log last gave it.
type KnownTable struct {
	*SourceTable
	Memo string
}

// EventKind is what a LogEvent tells of.
type EventKind uint8

// The kinds of event.
const (
	RowInserted EventKind = iota + 1
	RowUpdated
	RowDeleted
	// TableShaped says that a table exists and has these columns here. It comes before the first row that has
	// another shape, and soon after the change even if no row follows. Saying it twice does no harm.
	TableShaped
	TableTruncated
	TableDropped
	TableRenamed
	// TableUnfollowed says that a selected table exists whose changes are not given. It comes from the catalog,
	// and saying it twice does no harm.
	TableUnfollowed
)

// LogEvent is one thing that happened to a table.
type LogEvent struct {
	Kind EventKind
	// Table has the names, columns and key that a scan would have given at this place in the log. The
	// same pointer is given while they stay the same. Where a table goes or is emptied, its name is enough.
	Table *SourceTable
	// Transaction and Index, which rises from 1 within it, are the same each time that the log is read,
	// whichever tables are selected. The hub drops repeats by them. An event that comes from the catalog
	// and not from the log has neither, and comes between transactions.
	Transaction string
	Index       int64
	// Time is when it was committed, in Unix milliseconds, or 0.
	Time int64

	// Before and After have a cell for each column, as a Speller takes it and exactly as a scan gives
	// it. What the log leaves out is Absent. An insert has no Before, and a delete no After.
	Before, After []Value
	// Unreadable says why a value cannot be given exactly. The row becomes a dead letter.
	Unreadable *RowError

	// Statement is the DDL, if the log has it.
	Statement string
	// Created says that the table is new and that the log gives all of its rows. Any other that the hub
	// does not know is copied.
	Created bool
	// Rewritten says that rows may have changed with no event, as when a column comes with a default.
	// The hub copies the table again. Replaced says that rows may also have gone, which the hub takes as it does a TRUNCATE.
	Rewritten, Replaced bool
	// Memo is the log's own note on a shaped table, such as its object ID.
	Memo string
	// NewName is a renamed table's. It is shaped next if it is selected.
	NewName *SourceTable
}

// LostLog says that changes which were not read are gone, so that only a new copy can go on.
type LostLog struct{ Why string }

func (l *LostLog) Error() string { return l.Why }

// Finding is something that a check has found at a server.
type Finding struct {
	// Fault says that rows would be lost or changed, or that nothing could be read.
	Fault bool
	Text  string
	// Fix is the statement or setting that mends it, if there is one.
	Fix string
}

// LogStanding is how a log stands against a position.
type LogStanding struct {
	// Behind is the bytes of log past the position, and Held those that the server keeps for this reader alone.
	Behind, Held int64
	// Holder names what holds them, such as a slot.
	Holder string
}

// In a two-way pair each sink begins its transactions with a mark, and each log passes over those that
// begin so. On MySQL it is a change to this table, and on PostgreSQL a logical message with this prefix.
const WriterMark = "_sinkhub_marks"

// Keeper is a Log whose Begin makes something that the server keeps its log for, such as a slot.
type Keeper interface {
	// Keeps does not connect.
	Keeps() Kept
}

// Kept is what a log has made at a server. It has no secret in it.
type Kept struct {
	// Server is the address and database, and What names the things.
	Server string `json:"server"`
	What   string `json:"what"`
	// Drop has the statements that remove them.
	Drop string `json:"drop"`
}
