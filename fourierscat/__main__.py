from fourierscat.cli.main import main

raise SystemExit(main())
