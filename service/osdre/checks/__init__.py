"""The checks that judge a monitor's stream. Each owns its state, and reports to the tracker."""
