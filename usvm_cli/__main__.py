from usvm_cli.cli.process import main

main()
