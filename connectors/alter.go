package connectors

import (
	"cmp"
	"context"
	"slices"
)

// Alterer is a sink that can change a table's columns to follow its source's.
type Alterer interface {
	// StoredAs says what one of a table's columns holds, and DeclaredAs what it would if it were made now with a source's type.
	StoredAs(ctx context.Context, table *Table, column string) (Domain, error)
	DeclaredAs(ctx context.Context, table *Table, column string, of Type) (Domain, error)
	// Spell gives the statements that make an alteration, for a person to run. It gives none if the server has none.
	Spell(ctx context.Context, table *Table, a *Alteration) ([]string, error)
	// Alter runs them, for as long as they take. It confirms the lease itself.
	Alter(ctx context.Context, table *Table, a *Alteration, lease *Lease) error
}

// AlterationKind is what an Alteration does.
type AlterationKind uint8

// The kinds of alteration.
const (
	AddColumn AlterationKind = iota + 1
	// WidenColumn keeps every value, where RetypeColumn has the server convert them.
	WidenColumn
	RetypeColumn
	AllowNull
	DropColumn
	RenameColumn
	ChangeKey
	RenameTable
	DropTable
)

// Alteration is one change to a table.
type Alteration struct {
	Kind   AlterationKind
	Column string
	// Type is the source's for a column that is added or gets another, and As what the sink declares for it.
	Type Type
	As   Domain
	// NewName is a column's or the table's.
	NewName string
	Key     []string
}

// Domain is the values that a column holds.
type Domain struct {
	Type Type
	// Name is the type as its server declares it.
	Name string
	// Rules name what else limits the values, such as a character set or padding.
	Rules []string
	// Labels are an enumeration's.
	Labels []string
	// Opaque says that only the server knows the values, so that no other type is a wider one.
	Opaque bool
}

// Holds reports whether every value of other is also one of d.
func (d *Domain) Holds(other *Domain) bool {
	return d.Type.Covers(other.Type) && subset(d.Rules, other.Rules) && (d.Labels == nil || other.Labels != nil && subset(other.Labels, d.Labels))
}

func subset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(s string) bool { return !slices.Contains(whole, s) })
}

// Akin reports whether two types differ at most in their limits, so that a value means the same in both.
func (t Type) Akin(other Type) bool {
	exact := func(k Kind) bool { return k == Int || k == Decimal }
	return exact(t.Kind) && exact(other.Kind) ||
		t.Kind == other.Kind && t.Zoned == other.Zoned && t.Vector == other.Vector && (!t.Vector || t.Length == other.Length)
}

// Covers reports whether every value of other is also one of t.
func (t Type) Covers(other Type) bool {
	within := func(size, limit int) bool { return limit == 0 || size > 0 && size <= limit }
	switch {
	case t.Kind == Any:
		return true
	case !t.Akin(other), t.Unsigned && !other.Unsigned:
		return false
	case t.Kind == Int:
		return other.Kind == Int && t.magnitude() >= other.magnitude()
	case t.Kind == Decimal:
		d := other.asDecimal()
		return t.Precision == 0 || d.Precision > 0 && t.Scale >= d.Scale && t.Precision-t.Scale >= d.Precision-d.Scale
	case t.Kind == Float, t.Vector:
		return cmp.Or(t.Bits, 64) >= cmp.Or(other.Bits, 64)
	case t.Kind == Time, t.Kind == Timestamp:
		return t.Scale >= other.Scale
	}
	return within(other.mostCharacters(), t.Length) && within(cmp.Or(other.MaxBytes, 4*other.Length), t.MaxBytes)
}

// Union is the narrowest type that holds both of two that are akin.
func (t Type) Union(other Type) Type {
	larger := func(a, b int) int {
		if a == 0 || b == 0 {
			return 0
		}
		return max(a, b)
	}
	union := Type{Kind: t.Kind, Zoned: t.Zoned, Vector: t.Vector}
	if t.Kind == Int && other.Kind == Int {
		union.Unsigned = t.Unsigned && other.Unsigned
		for union.Bits = 8; union.Bits <= 64; union.Bits *= 2 {
			if union.Covers(t) && union.Covers(other) {
				return union
			}
		}
	}
	switch t.Kind {
	case Int, Decimal:
		a, b := t.asDecimal(), other.asDecimal()
		if a.Precision == 0 || b.Precision == 0 {
			return Type{Kind: Decimal}
		}
		scale := max(a.Scale, b.Scale, 0)
		return Type{Kind: Decimal, Precision: max(a.Precision-a.Scale, b.Precision-b.Scale, 0) + scale, Scale: scale}
	case Time, Timestamp:
		union.Scale = max(t.Scale, other.Scale)
	default:
		union.Bits, union.Length = larger(t.Bits, other.Bits), larger(t.Length, other.Length)
	}
	return union
}

// magnitude is how many of an Int's bits are not its sign.
func (t Type) magnitude() int {
	if t.Unsigned {
		return cmp.Or(t.Bits, 64)
	}
	return cmp.Or(t.Bits, 64) - 1
}

func (t Type) asDecimal() Type {
	if t.Kind != Int {
		return t
	}
	const digitsIn1000Bits = 301
	return Type{Kind: Decimal, Precision: t.magnitude()*digitsIn1000Bits/1000 + 1}
}

func (t Type) mostCharacters() int { return cmp.Or(t.Length, t.MaxBytes) }
