"""The entry point of the single executable."""

from jaeger_ai_gateway.cli.main import main

raise SystemExit(main())
