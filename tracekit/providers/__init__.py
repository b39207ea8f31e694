"""Reading each provider's requests and responses into neutral messages.

A *dialect* is a wire format, and one module in `dialects`. An *endpoint* is a place that speaks some of them.
"""
