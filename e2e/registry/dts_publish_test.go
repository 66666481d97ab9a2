package registry_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

func TestPublishedDTSRecordsHaveTheSDKsSchema(t *testing.T) {
	t.Parallel()
	project, broker := harness.NewProject(t), harness.Fake(t)
	broker.CreateTopic("t", 1)
	broker.ProduceValues("t", `{"database":"shop","table":"a.b","type":"UPDATE","es":1700000000000,"pkNames":["id"],"old":[{"name":"x"}],
		"mysqlType":{"id":"bigint unsigned","name":"text","price":"decimal(5,2)","took":"time(6)","made":"date","at":"timestamp(3)","data":"blob"},
		"data":[{"id":"18446744073709551615","name":null,"price":"1.50","took":"-01:02:03.000004","made":"2024-00-00","at":"2023-11-14 22:13:20.5","data":"z"}]}`,
		`{"database":"shop","table":"t","type":"TRUNCATE","isDdl":true}`)
	project.Run(broker, project.Define(harness.Definition{Name: "t", Source: "format: canal-json", Sink: "type: topic, topic: out, format: dts-avro"}))

	codec, err := goavro.NewCodec(strings.TrimSuffix(dtsSchema, "]}") + `,{"name":"bornTimestamp","type":"long"}]}`)
	harness.Must(t, err)
	var read []string
	for _, record := range broker.Read("out") {
		native, rest, err := codec.NativeFromBinary(record.Value)
		harness.Must(t, err)
		harness.Equal(t, "bytes left over", len(rest), 0)
		read = append(read, fmt.Sprint(native))
	}
	harness.Contains(t, read[0], "operation:UPDATE", `objectName:map[string:shop.a\u002Eb]`, "sourceTimestamp:1700000000", `pk_uk_info:{"PRIMARY":["id"]}`,
		"map[dataTypeNumber:8 name:id] map[dataTypeNumber:253 name:name] map[dataTypeNumber:246 name:price] map[dataTypeNumber:11 name:took]",
		"beforeImages:map[array:[map[Integer:map[precision:8 value:18446744073709551615]] map[Character:map[charset:utf8mb4 value:[120]]]",
		"value:18446744073709551615]] <nil> map[Decimal:map[precision:5 scale:2 value:1.50]]",
		"day:<nil> hour:map[int:-1] millis:map[int:-4] minute:map[int:-2] month:<nil> second:map[int:-3] year:<nil>",
		"day:map[int:0] hour:<nil> millis:<nil> minute:<nil> month:map[int:0] second:<nil> year:map[int:2024]",
		"Timestamp:map[millis:500000 timestamp:1700000000]", "BinaryObject:map[type:BLOB value:[122]]")
	harness.Contains(t, read[1], "operation:DDL", "afterImages:map[string:TRUNCATE TABLE `shop`.`t`]")
}
