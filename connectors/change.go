package connectors

import "context"

// Change is what the source did, for a table that WantsBefore.
type Change struct {
	// Kind is as the target sees it. An update is RowDeleted where it leaves the filter or its former
	// key, and RowInserted where it takes a new key in two steps.
	Kind EventKind
	// Source has the table's names. For a table that Publishes, its columns and key are as the mapping leaves them.
	Source *SourceTable
	// Time is when it was committed, in Unix milliseconds, or 0.
	Time int64
	// Copied marks a row of a scan or a snapshot.
	Copied bool
	// Overlaps says that a copy of the table may have brought this change already, and later ones.
	Overlaps    bool
	Transaction string
}

// Publisher is the settings of a sink that can give subscribers each change as a message.
type Publisher interface {
	// Publishing says how it does so. live says that the hub itself follows the source's log.
	Publishing(live bool) Publishing
}

// Publishing is what the hub must know of a Publisher before it is opened.
type Publishing struct {
	// On says that its tables are ones that Publish, and that the sink is an Announcer.
	On bool
	// Shared says that one target may take many tables, which stay apart in it.
	Shared bool
	// WholeRows says that a message cannot leave a value out.
	WholeRows bool
	// Aside is a further topic that the definition names.
	Aside string
}

// Announcer is a sink that tells its subscribers what happens to tables, where others must follow it.
type Announcer interface {
	// Announce blocks until the message is stored. Its errors are Write's.
	Announce(ctx context.Context, target string, change *TableChange) error
}

// TableChange is a Change that is about no one row.
type TableChange struct {
	Change
	// Was is the table before it was altered or renamed. A shaped table that has none is new.
	Was *SourceTable
	// Statement is the source's DDL, if it has given it and the definition leaves the table as it is.
	Statement string
	// Record and Index are as a Row's.
	Record *Record
	Index  int32
}
