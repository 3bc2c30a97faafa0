from voxfactor.cli import main

raise SystemExit(main())
