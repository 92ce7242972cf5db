package decimal

import (
	"math/big"
	"regexp"
	"testing"
)

// FuzzCompare holds every answer against math/big.
func FuzzCompare(f *testing.F) {
	seeds := []string{
		"0", "-0.0", "0e5", "1", "1.0", "+10e-1", "0.1", ".10", "0.10000000000000000001", "-1", "-1.5", "1000", "1e3", "999.999", "0.00012",
		"9007199254740993", "9007199254740992", "12345678901234567890123", "1772619630.123", "", "-", "1e", "1x2", "NaN", "1e3 ",
	}
	for _, a := range seeds {
		for _, b := range seeds {
			f.Add(a, b)
		}
	}
	spelling := regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?(\d+))?$`)
	parse := func(t *testing.T, text string) (*Number, *big.Rat) {
		n, ok := Parse([]byte(text))
		match := spelling.FindStringSubmatch(text)
		if match != nil && len(match[3]) > 3 {
			return nil, nil // too large for the oracle
		}
		if ok != (match != nil) {
			t.Fatalf("Parse(%q) reports %t", text, ok)
		}
		exact, _ := new(big.Rat).SetString(text)
		if !ok {
			return nil, nil
		}
		return &n, exact
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		n, exactN := parse(t, a)
		m, exactM := parse(t, b)
		if n == nil || m == nil {
			return
		}
		if n.Compare(m) != exactN.Cmp(exactM) || n.IsInteger() != exactN.IsInt() {
			t.Errorf("%s against %s gave %d, and IsInteger %t", a, b, n.Compare(m), n.IsInteger())
		}
		if whole, billionths, ok := n.Split(-3); ok {
			got := new(big.Int).Add(new(big.Int).Mul(big.NewInt(whole), big.NewInt(1e9)), big.NewInt(billionths))
			if want := new(big.Int).Quo(new(big.Int).Mul(exactN.Num(), big.NewInt(1e6)), exactN.Denom()); got.Cmp(want) != 0 {
				t.Errorf("a thousandth of %s is split into %d and %d", a, whole, billionths)
			}
		}
	})
}
