package mapping

import (
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Mapper holds one definition's rules, and the storage for the cells of the rows that it makes.
type Mapper struct {
	// Position returns the place in the source's log that orders a change, or "" if its place in its topic does.
	Position func(*connectors.Record, format.Position) string
	// Unwraps says that the records are in a format of the hub's own, which no target may be given.
	Unwraps bool
	// AwaitsParts says that a log has been told that the sink keeps the values which an update leaves out.
	AwaitsParts bool
	// Mixes says that each row is to name its table.
	Mixes bool

	source     SourceSettings
	sink       SinkSettings
	changes    bool
	shaper     shaper
	deriver    Deriver
	views      map[*connectors.SourceTable]*view
	lastSource *connectors.SourceTable
	lastView   *view
	projected  projected
	// projects says that per_table changes some table's columns.
	projects bool
	// loose says that DataX's conversions apply.
	loose bool
	rules []Rule
	gets  []getter
	// reads has each rule's fields.
	reads [][]string
	// consumed are the fields, in lower case, that rules read. They need no column of their own.
	consumed map[string]bool
	slabs    []*slab
	free     []connectors.Value
}

// New makes a mapper. changes says that the source is a stream of inserts, updates and deletes.
func New(source SourceSettings, sink SinkSettings, changes bool) *Mapper {
	m := &Mapper{changes: changes, source: source, sink: sink, rules: slices.Concat(sink.Mapping, sink.Set), consumed: map[string]bool{}}
	m.loose, m.projects = sink.Conversions == "datax", source.projects()
	m.shaper = newShaper(&source, m.loose || sink.TimeText.given())
	m.source.Filter = source.Filter.with(source.Reading())
	for i := range m.rules {
		m.rules[i].Expr = m.rules[i].Expr.with(source.Reading())
		get, reads := m.rules[i].compile()
		m.gets, m.reads = append(m.gets, get), append(m.reads, reads)
		for _, field := range reads {
			m.consumed[strings.ToLower(field)] = true
		}
	}
	return m
}

// reshapes reports whether a row can differ from its record.
func (m *Mapper) reshapes() bool {
	return m.Unwraps || m.projects || len(m.rules)+len(m.sink.Drop)+len(m.sink.Columns)+len(m.sink.ByPosition) > 0 || m.shaper.active() || m.deriver != nil
}

func (m *Mapper) drops(field string) bool {
	return slices.ContainsFunc(m.sink.Drop, func(dropped string) bool { return strings.EqualFold(dropped, field) })
}

// A slab has room for the widest row. Slabs are pooled so that an idle connector keeps none,
// nor the records that they point to.
type slab [4 * connectors.MaxFields]connectors.Value

var slabs = sync.Pool{New: func() any { return new(slab) }}

// room returns empty storage for up to n cells; use then claims what was filled.
func (m *Mapper) room(n int) []connectors.Value {
	if n > len(slab{}) {
		m.free = make([]connectors.Value, n)
	} else if len(m.free) < n {
		next := slabs.Get().(*slab)
		m.slabs, m.free = append(m.slabs, next), next[:]
	}
	return m.free[:0:n]
}

func (m *Mapper) use(cells []connectors.Value) []connectors.Value {
	m.free = m.free[len(cells):]
	return slices.Clip(cells)
}

// Held returns the bytes that the rows made so far take.
func (m *Mapper) Held() int64 { return int64(len(m.slabs)) * int64(unsafe.Sizeof(slab{})) }

// Release takes back the storage of every row made so far.
func (m *Mapper) Release() {
	for _, used := range m.slabs {
		slabs.Put(used)
	}
	m.slabs, m.free = nil, nil
}
