from dsdiff_ops.cli import main

raise SystemExit(main())
