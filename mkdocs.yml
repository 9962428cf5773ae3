site_name: ray-operator
site_dir: dist/manual
theme:
  name: material
  font: false # The site loads nothing from another host.
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [style.css]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
nav:
  - Overview: README.md
  - Start: [quickstart.md, install.md, production.md, switching.md]
  - Use: [raycluster.md, rayjob.md, rayservice.md, incremental-upgrades.md, llm.md, schedulers.md, fault-tolerance.md]
  - Operate: [security.md, failure-modes.md, troubleshooting.md, alerts.md, monitoring.md, gitops.md]
  - Reference: [API reference: api.md, reference.md, plan.md, limits.md, performance.md]
  - Contribute: [contributing.md, architecture.md, stored-state.md]
