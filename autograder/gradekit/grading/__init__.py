"""From a submitted file to a result: repair, run, judge, explain."""
