package mysql

import (
	"fmt"
	"math/big"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
)

var shownCases = map[string]string{
	"`a``b` int(11) NOT NULL AUTO_INCREMENT COMMENT 'x DEFAULT 1'":                                    "[{a`b 7 1 }] [] [] [] []",
	"`t` varchar(40) DEFAULT 'it''s AUTO_INCREMENT COMMENT ' COMMENT 'c'":                             "[] [{t 'it''s AUTO_INCREMENT COMMENT ' false false  false}] [] [] []",
	"`at` timestamp NULL DEFAULT current_timestamp() ON UPDATE current_timestamp()":                   "[] [{at current_timestamp() false true  false}] [] [] []",
	"`j` longtext CHARACTER SET utf8mb4 DEFAULT NULL CHECK (json_valid(`j`))":                         "[] [] [] [] []",
	"`g` int GENERATED ALWAYS AS ((`a` + 1)) STORED":                                                  "[] [{g (`a` + 1) true false  false}] [] [] []",
	`UNIQUE KEY "u" ("a","b") USING BTREE`:                                                            `[] [] [{u [a b] true UNIQUE KEY "u" ("a","b") USING BTREE}] [] []`,
	"KEY `p` (`a`,`t`(10))":                                                                           "[] [] [{p [] false KEY `p` (`a`,`t`(10))}] [] []",
	"FULLTEXT KEY `f` (`t`)":                                                                          "[] [] [{f [] false FULLTEXT KEY `f` (`t`)}] [] []",
	"CONSTRAINT `c` CHECK (`a` > 0)":                                                                  "[] [] [] [] [`a` > 0]",
	"CONSTRAINT `k` FOREIGN KEY (`a`, `b`) REFERENCES `other`.`parent` (`x`, `y`) ON DELETE SET NULL": "[] [] [] [[a b] other.parent [x y] ON DELETE SET NULL] []",
}

func TestShownLines(t *testing.T) {
	for line, want := range shownCases {
		var f connectors.Fittings
		readShownLine(&f, line, big.NewInt(7))
		var keys []string
		for _, key := range f.ForeignKeys {
			keys = append(keys, fmt.Sprintf("%v %s %v%s", key.Columns, key.Table.Name(), key.To, key.Actions))
		}
		if got := fmt.Sprint(f.Counters, f.Defaults, f.Indexes, keys, f.Checks); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func FuzzShownLine(f *testing.F) {
	for line := range shownCases {
		f.Add(line)
	}
	f.Fuzz(func(_ *testing.T, line string) { readShownLine(&connectors.Fittings{}, line, big.NewInt(1)) })
}
