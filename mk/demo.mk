# Overload, shown: the demo, and the charts in the manual.

.PHONY: demo overload-chart

demo: $(BUILD)/examples/demo ## Show what each kind of queue does when its producer is too fast
	@$<

overload-chart: need-cargo ## Redraw docs/overload.svg and docs/fair.svg, each from a run of 12 s
	@mkdir -p $(BUILD)
	$(CARGO) run $(BENCH_PROFILE) -p weir-benches --bin overload-chart overload >$(BUILD)/overload.svg
	$(CARGO) run $(BENCH_PROFILE) -p weir-benches --bin overload-chart fair >$(BUILD)/fair.svg
	mv $(BUILD)/overload.svg $(BUILD)/fair.svg docs/
