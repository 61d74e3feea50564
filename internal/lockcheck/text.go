package lockcheck

// These stand in for packages strings and strconv, which the logic cannot import.

func itoa(n int64) string {
	if n < 0 {
		return "-" + itoa(-n)
	}
	if n < 10 {
		return string(rune('0' + n))
	}
	return itoa(n/10) + itoa(n%10)
}

func hasPrefix(s, prefix string) bool { return len(s) >= len(prefix) && s[:len(prefix)] == prefix }

func cut(s, sep string) (before, after string, found bool) {
	for i := range len(s) {
		if s[i] == sep[0] && hasPrefix(s[i:], sep) {
			return s[:i], s[i+len(sep):], true
		}
	}
	return s, "", false
}

func split(s, sep string) (parts []string) {
	for s != "" {
		part, rest, _ := cut(s, sep)
		parts, s = append(parts, part), rest
	}
	return parts
}

func contains(s, part string) bool {
	_, _, found := cut(s, part)
	return found
}

func lastIndexByte(s string, c byte) int {
	i := len(s) - 1
	for i >= 0 && s[i] != c {
		i--
	}
	return i
}

func join(parts []string, sep string) string {
	var b []byte
	for i, part := range parts {
		if i > 0 {
			b = append(b, sep...)
		}
		b = append(b, part...)
	}
	return string(b)
}

// cloneString copies s without the race detector seeing it read.
//
//go:norace
func cloneString(s string) string {
	b := make([]byte, len(s))
	for i := range b {
		b[i] = s[i]
	}
	return string(b)
}

// distinct returns list without its repeats.
func distinct[T comparable](list []T) (out []T) {
	seen := map[T]bool{}
	for _, x := range list {
		if !seen[x] {
			seen[x], out = true, append(out, x)
		}
	}
	return out
}
