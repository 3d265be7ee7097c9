"""Programs behind a debug adapter: those named in `invivo.toml`, and `dap://`."""
