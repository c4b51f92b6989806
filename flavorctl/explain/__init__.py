"""Why a request has no host, which change to the catalog would fix that, and what a catalog promises."""
