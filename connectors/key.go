package connectors

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

var keySeed = maphash.MakeSeed()

// KeySet is the keys of a batch's rows, as hashes. Rows that the target could take as one key hash alike.
type KeySet struct {
	// Hashes has one for each row. A table with no key has none.
	Hashes []uint64
	// Unsure says that the target's collation may take keys as one that hash differently.
	Unsure bool
	// Distinct says that no hash occurs twice.
	Distinct bool
	// previous has, for each row, the last one before it with the same hash, or -1.
	previous []int32
	// slots is an open-addressed table of one more than the last row with each hash.
	slots []int32
}

// Keys indexes the batch's keys, once. The batch's rows must not change afterwards.
func (b *Batch) Keys() *KeySet {
	if b.keys != nil {
		return b.keys
	}
	set := &KeySet{Distinct: true}
	if b.keys = set; len(b.Table.Key) == 0 {
		return set
	}
	set.Hashes, set.previous = make([]uint64, len(b.Rows)), make([]int32, len(b.Rows))
	set.slots = make([]int32, 2<<bits.Len(uint(len(b.Rows))))
	var text []byte
	for i := range b.Rows {
		var hash uint64
		for _, column := range b.Table.Key {
			cell := b.Rows[i].Cell(column)
			switch {
			case b.Table.Columns[column].Type.Kind == Any:
				// 1 and "1" name the same document.
				text = cell.AppendText(text[:0])
				cell = TextValue(View(text))
			case cell.Kind == Text && b.Table.LooseKey:
				text = text[:0]
				for _, c := range []byte(strings.TrimRight(cell.Text, " ")) {
					set.Unsure = set.Unsure || c < ' ' || c > '~'
					text = append(text, c|0x20)
				}
				cell.Text = View(text)
			case cell.Kind == Decimal:
				cell.Text = trimFraction(cell.Text)
			case cell.Kind == Float && cell.Float() == 0: // -0 equals 0
				cell.Int = 0
			}
			if cell.Text != "" {
				hash ^= maphash.String(keySeed, cell.Text)
			}
			hash = mix(mix(hash+uint64(cell.Int)) + uint64(cell.Nanos))
		}
		set.Hashes[i] = hash
		slot := set.slot(hash)
		set.previous[i], set.Distinct = *slot-1, set.Distinct && *slot == 0
		*slot = int32(i + 1)
	}
	return set
}

// mix spreads each bit over all the others, and gives different results for different numbers.
func mix(n uint64) uint64 {
	n = (n ^ n>>31) * 0x9e3779b97f4a7c15
	return n ^ n>>29
}

func (s *KeySet) slot(hash uint64) *int32 {
	for at, mask := hash, uint64(len(s.slots)-1); ; at++ {
		if slot := &s.slots[at&mask]; *slot == 0 || s.Hashes[*slot-1] == hash {
			return slot
		}
	}
}

// Overlaps reports whether a row of each set could have the same key.
func (s *KeySet) Overlaps(other *KeySet) bool {
	if len(s.Hashes) == 0 || len(other.Hashes) == 0 {
		return false
	}
	return s.Unsure || other.Unsure || slices.ContainsFunc(other.Hashes, func(hash uint64) bool { return *s.slot(hash) != 0 })
}

func trimFraction(number string) string {
	if !strings.Contains(number, ".") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

// SameKey reports whether two rows spell their keys alike.
func (t *Table) SameKey(a, b *Row) bool {
	for _, column := range t.Key {
		if a.Cell(column) != b.Cell(column) {
			return false
		}
	}
	return true
}

// KeyText spells a key's value so that equal numbers are alike.
func KeyText(v Value) string {
	if v.Kind == Decimal {
		return trimFraction(v.Text)
	}
	return v.String()
}

// LooseText is KeyText under which texts that a collation may take as one are alike too. Published changes
// are placed by it, so it must not change.
func LooseText(v Value) string {
	if v.Kind != Text {
		return KeyText(v)
	}
	return strings.ReplaceAll(strings.Map(baseLetter, norm.NFKD.String(strings.TrimRight(v.Text, " "))), "ß", "ss")
}

func baseLetter(r rune) rune {
	if unicode.Is(unicode.Mn, r) {
		return -1
	}
	return unicode.ToLower(r)
}
