package debezium

import (
	"math/big"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

// FuzzADecimalIsSpelledExactlyOrNotAtAll also holds the bytes to Java's shortest form.
func FuzzADecimalIsSpelledExactlyOrNotAtAll(f *testing.F) {
	for _, text := range []string{"0", "-0.128", "0.128", "-1.29", "127", "-32768", "-500", "0.000", "-99999999999999999999.5", "1e3"} {
		for scale := range 7 {
			f.Add(text, int8(scale-3))
		}
	}
	f.Fuzz(func(t *testing.T, text string, scale int8) {
		v, column := connectors.TextValue(text), connectors.Column{Type: connectors.Type{Kind: connectors.Decimal}}
		if column.Convert(&v, &connectors.Reading{}) != nil {
			return
		}
		want, _ := new(big.Rat).SetString(v.Text)
		scaled, _ := new(big.Rat).SetString(v.Text + "e" + connectors.IntValue(int64(scale)).String())
		got, fits := unscale(v, int(scale))
		if fits != scaled.IsInt() {
			t.Fatalf("%s fits the scale %d: %t", v.Text, scale, fits)
		} else if !fits {
			return
		}
		if b := got.Text; len(b) > 1 && (b[0] == 0 && b[1] < 0x80 || b[0] == 0xff && b[1] >= 0x80) {
			t.Errorf("%s has a byte too many: %x", v.Text, b)
		}
		err := readDecimal(&got, int64(scale), &message.Arena{})
		if read, _ := new(big.Rat).SetString(got.Text); err != nil || read.Cmp(want) != 0 {
			t.Errorf("%s at the scale %d comes back as %s (%v)", v.Text, scale, got.Text, err)
		}
	})
}
