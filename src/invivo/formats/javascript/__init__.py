"""JavaScript and TypeScript: stack traces, and where tests are declared."""
