"""The recording proxy.

`server` finds out whose request it is, `relay` passes it on unchanged and keeps a `capture`, and
`recorder` files that under its run. `proxy` puts these together, and `command` runs the user's program behind it.
`intercept` brings the requests of clients that ignore base URLs to the same server.
"""
