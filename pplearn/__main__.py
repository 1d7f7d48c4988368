from pplearn.cli import main

raise SystemExit(main())
