from jaeger_ai_gateway.cli.main import main

raise SystemExit(main())
