//! Who may ask what, the limits, and the chart.
