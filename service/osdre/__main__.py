from osdre.cli import main

main()
