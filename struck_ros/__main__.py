from struck_ros.cli.main import main

main(prog_name="struck")
