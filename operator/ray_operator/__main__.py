from ray_operator.cli import main

raise SystemExit(main())
