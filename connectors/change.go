package connectors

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
