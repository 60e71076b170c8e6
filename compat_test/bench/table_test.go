package main

import "testing"

func TestTableTurnsEachRatioInKservesFavour(t *testing.T) {
	var tab table
	for _, v := range []float64{30, 10, 20} {
		tab.add(kserveSide, []figure{{"Time", milliseconds, v}, {"Speed", megabytesPerSecond, v / 100}, {"Growth", kibibytes, v}, {"Alone", mebibytes, v}})
	}
	for _, v := range []float64{3000, 1000} {
		tab.add(kafkaSide, []figure{{"Time", milliseconds, v}, {"Speed", megabytesPerSecond, v / 1000}, {"Growth", kibibytes, -2}})
	}
	const want = `| Row | Unit | kserve | Kafka 4.4.0 | kserve's lead |
|---|---|--:|--:|--:|
| Time | ms | 20.0 (10.0–30.0) | 2000 (1000–3000) | 100× |
| Speed | MB/s | 0.200 (0.100–0.300) | 2.00 (1.00–3.00) | 0.100× |
| Growth | KiB | 20.0 (10.0–30.0) | -2 (-2–-2) |  |
`
	if got := tab.markdown(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestPercentile(t *testing.T) {
	var values []float64
	for i := range 200 {
		values = append(values, float64(i+1))
	}
	for p, want := range map[float64]float64{50: 100, 99: 198, 99.9: 200, 100: 200} {
		if got := percentile(values, p); got != want {
			t.Errorf("p%v of 1 to 200 is %v, want %v", p, got, want)
		}
	}
}
