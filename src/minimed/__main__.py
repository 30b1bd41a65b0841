from minimed.cli.main import main

main()
