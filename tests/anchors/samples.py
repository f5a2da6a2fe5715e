"""A small file in each language. Their symbols and fingerprints are pinned in golden.json."""

SAMPLES = {
    "a.py": r'''
LIMIT: int = 0xFF
low, high = 1, 2.50

@final
class Auth(Base):
    """Signs
    people in."""
    @property
    def token(self):
        return f"{self.name!r:>{width}}\n" 'x', (1,)

    async def login(self, *, retries=3):
        def inner():
            pass
        for n in range(retries):
            if (n + 1) * 2 > LIMIT:
                break
        return [x for x in rb"\d"]
''',
    "a.js": r"""
export const limit = 5, run = async x => `a${x}b`;
export default class Auth extends Base {
  #secret = /a b/g;
  static login(user) { for (;user;) { user = {name: 'a\'b', "x-y": [1,,2]}; } }
}
Auth.prototype.logout = function () { return <p id="a">Bye, {this.name}!</p>; };
function* pages() { yield (1 + 2) * 3; }
""",
    "a.ts": """
export function parse(text: string): Tree;
export function parse(text: any) { return text as Tree; }
export interface Tree { size: number; walk(): void }
type Mode = 'a' | `b${string}`;
enum Level { Low, High = 3 }
namespace Net { export abstract class Auth<T> { @logged() login(user?: T): void {} } }
""",
    "a.tsx": "export const Card = <T,>({ title }: Props<T>) => <h1 className='big'>{title} now</h1>;\n",
    "a.go": """package a
const (
	Low = iota
	High
)
var Limit, Name = 5, `raw`
type Auth[T any] struct { user string `json:"user"` }
type Store interface { Get(key string) error }
func (a *Auth[T]) Login(user string) (bool, error) {
	for i := 0; i < 3; i++ { a.user = "a\\n" }
	return true, nil
}
""",
    "a.rs": """
const LIMIT: u8 = 5;
#[derive(Debug)]
pub struct Auth<T> { user: T }
enum Level { Low, High(u8) }
impl<T> Login for Auth<T> {
    #[inline]
    fn login(&self) -> (u8,) { println!("{} {}", r#"a"#, 'c'); match 1 { 0 => (1,), _ => (2,) } }
}
mod net { pub fn dial() {} }
macro_rules! twice { ($x:expr) => { $x * 2 }; }
""",
    "A.java": """package a;
public class Auth<T> {
    private static final int LIMIT = 5;
    Auth() {}
    @Override public boolean login(String user) { return user.equals("a\\n") && (LIMIT + 1) * 2 > 'c'; }
    boolean login() { return false; }
    enum Level { LOW, HIGH }
}
""",
    "a.c": """#define LIMIT (5 + 1)
typedef struct { int user; } Auth;
enum level { LOW, HIGH };
static const char *name = "a\\n";
#ifdef UNIX
static int *login(Auth *auth, void (*done)(int)) { for (;;) { return &auth->user; } }
#endif
""",
    "a.cpp": """namespace net {
template <class T> class Auth {
 public:
  ~Auth() {}
  bool operator==(const Auth &other) const { return R"(a b)" == user; }
};
template <class T> int &Auth<T>::login(int tries) { return (tries + 1) * 2; }
}
using Name = std::string;
""",
    "A.cs": """namespace Acme.Net;
public class Auth {
    private const int Limit = 5;
    [Required] public string User { get; set; }
    public bool Login(string user) => $"a {user,5:N} b" == @"c" + 'd';
    enum Level { Low, High }
}
""",
    "a.rb": """module Net
  class Auth < Base
    QUERY = <<~SQL
      select 1
    SQL
    def self.login(user) = "a#{user} b" + 'c'
    private def valid?
      return %w[a b] if name =~ /a b/
      { key: :value }
    end
  end
end
""",
    "a.md": """---
title: Guide
---
# Guide
Read *this* [first](a.md).

## Set up & run
- one
- two

```sh
# not a heading
```

Deploy
------
| a | b |
|---|---|
| 1 | 2 |
""",
    "a.yaml": "jobs:\n  test:\n    run: pytest\n\n  lint:\n    run: ruff\n",
}


def write(root, files):
    """Put each text at its path below `root`."""
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())
