"""The proxy that stands between an agent and its providers.

`proxy` puts the rest together. `server` finds out whose request it is and gives it to a `Handler`, by default the
`relay`, which passes it on unchanged. `intercept` brings the requests of clients that ignore base URLs to the same
server. Only `server`, `relay`, `responses` and `websocket` import aiohttp, which is slow to load.
"""
