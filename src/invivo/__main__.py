from invivo.frontends.cli.main import main

main()
