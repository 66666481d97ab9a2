package avro

import (
	"encoding/binary"
	"math"
)

// Binary is Avro's binary encoding of the values that have been added to it.
type Binary []byte

// Long adds an int or a long, or the index of a union's branch or an enum's symbol.
func (b Binary) Long(n int64) Binary { return binary.AppendVarint(b, n) }

// Text adds a string or bytes.
func (b Binary) Text(s string) Binary { return append(b.Long(int64(len(s))), s...) }

// Double adds a double.
func (b Binary) Double(f float64) Binary {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(f))
}

// Float adds a float.
func (b Binary) Float(f float32) Binary {
	return binary.LittleEndian.AppendUint32(b, math.Float32bits(f))
}
