// Package decimal compares numbers as they are spelled: exactly, at any length,
// and without allocating.
package decimal

import (
	"bytes"
	"cmp"
)

// A Number is 0.DIGITS times ten to the power of its magnitude. It borrows the text that it was parsed from.
type Number struct {
	sign            int
	whole, fraction []byte // the digits, with no zero at either end
	magnitude       int64
}

// Parse reads a number as JSON or SQL spells it. NaN and Infinity are none.
func Parse(text []byte) (n Number, ok bool) {
	n.sign, text = cutSign(text)
	if n.whole, text = cutDigits(text); len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if len(n.whole)+len(n.fraction) == 0 {
		return n, false
	}
	if len(text) > 0 {
		if n.magnitude, ok = parseExponent(text); !ok {
			return n, false
		}
	}

	n.whole = bytes.TrimLeft(n.whole, "0")
	if n.magnitude += int64(len(n.whole)); len(n.whole) == 0 {
		significant := bytes.TrimLeft(n.fraction, "0")
		n.magnitude, n.fraction = n.magnitude-int64(len(n.fraction)-len(significant)), significant
	}
	if n.fraction = bytes.TrimRight(n.fraction, "0"); len(n.fraction) == 0 {
		n.whole = bytes.TrimRight(n.whole, "0")
	}
	if n.digits() == 0 {
		return Number{}, true
	}
	return n, true
}

func cutSign(text []byte) (sign int, rest []byte) {
	switch {
	case len(text) > 0 && text[0] == '-':
		return -1, text[1:]
	case len(text) > 0 && text[0] == '+':
		return 1, text[1:]
	}
	return 1, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && '0' <= text[i] && text[i] <= '9' {
		i++
	}
	return text[:i], text[i:]
}

func parseExponent(text []byte) (exponent int64, ok bool) {
	sign, rest := cutSign(text[1:])
	digits, rest := cutDigits(rest)
	for _, d := range digits {
		if exponent = exponent*10 + int64(d-'0'); exponent > 1e15 {
			return 0, false
		}
	}
	return int64(sign) * exponent, (text[0] == 'e' || text[0] == 'E') && len(digits) > 0 && len(rest) == 0
}

func (n *Number) digits() int { return len(n.whole) + len(n.fraction) }

func (n *Number) digit(i int) byte {
	switch {
	case i < len(n.whole):
		return n.whole[i] - '0'
	case i < n.digits():
		return n.fraction[i-len(n.whole)] - '0'
	}
	return 0
}

// Compare returns -1, 0 or 1 as n is less than, equal to or greater than m.
func (n *Number) Compare(m *Number) int {
	if n.sign != m.sign {
		return cmp.Compare(n.sign, m.sign)
	}
	order := cmp.Compare(n.magnitude, m.magnitude)
	for i := 0; order == 0 && i < max(n.digits(), m.digits()); i++ {
		order = cmp.Compare(n.digit(i), m.digit(i))
	}
	return n.sign * order
}

// IsInteger reports whether n has no fraction.
func (n *Number) IsInteger() bool { return int64(n.digits()) <= n.magnitude }

// Split divides n times ten to the power of shift into its whole part and
// billionths, both with n's sign. It fails if the whole part has over 18 digits.
func (n *Number) Split(shift int) (whole, billionths int64, ok bool) {
	point := n.magnitude + int64(shift)
	if point > 18 {
		return 0, 0, false
	}
	for i := range point {
		whole = whole*10 + int64(n.digit(int(i)))
	}
	for i := point; i < point+9; i++ {
		if billionths *= 10; i >= 0 {
			billionths += int64(n.digit(int(i)))
		}
	}
	return int64(n.sign) * whole, int64(n.sign) * billionths, true
}
