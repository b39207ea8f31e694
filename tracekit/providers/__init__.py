"""This package knows the model providers: how to read their traffic, where they are, and what they charge.

A *dialect* is a wire format, and each is one module in `dialects`. `decoding` finds an exchange's dialect and reads it
into provider-neutral messages. An *endpoint* is a provider's API, which speaks one or more dialects.
"""
