"""`python -m label_studio_dav` is the `label-studio-dav` command."""

from label_studio_dav.cli import main

main()
