"""One scan of the real Soda Core 3, in its own environment: scan.py FILE DATA_SOURCE_JSON VARIABLES_JSON."""

import json
import sys

from soda.scan import Scan


def main(path, data_source, variables):
    scan = Scan()
    scan.set_data_source_name("drawn")
    scan.add_variables(json.loads(variables))
    scan.add_configuration_yaml_str(f"data_source drawn: {data_source}")
    scan.add_sodacl_yaml_file(path)
    scan.execute()
    scan.assert_no_error_logs()
    checks = scan.get_scan_results()["checks"]
    print(json.dumps({one["name"]: [one["outcome"], one["diagnostics"].get("value")] for one in checks}))


if __name__ == "__main__":
    main(*sys.argv[1:])
