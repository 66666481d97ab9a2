package message

import (
	"regexp"
	"strings"
)

var (
	label    = regexp.MustCompile(`(?s)'((?:[^'\\]|''|\\.)*)'`)
	unescape = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

// Labels lists those of an ENUM or a SET as MySQL declares it.
func Labels(native string) (labels []string) {
	for _, quoted := range label.FindAllStringSubmatch(native, -1) {
		labels = append(labels, unescape.Replace(quoted[1]))
	}
	return labels
}
