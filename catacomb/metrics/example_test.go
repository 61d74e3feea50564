package metrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/metrics"
)

func Example() {
	collector, registry := metrics.New(), prometheus.NewRegistry()
	registry.MustRegister(collector)

	ctx := catacomb.WithObserver(context.Background(), collector.Observe) // for the counters
	err := catacomb.Run(ctx, "app", func(ctx context.Context, c *catacomb.Catacomb) error {
		collector.Watch(c) // for the gauges
		for range 3 {
			if err := catacomb.Run(ctx, "job", func(context.Context, *catacomb.Catacomb) error { return nil }); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() == "sexton_worker_starts_total" {
			for _, series := range family.GetMetric() {
				fmt.Println(series.GetLabel()[0].GetValue(), series.GetCounter().GetValue())
			}
		}
	}
	// Output:
	// (other) 0
	// app 1
	// app/job 3
}
