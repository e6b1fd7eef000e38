from liftwood.cli import main

raise SystemExit(main())
