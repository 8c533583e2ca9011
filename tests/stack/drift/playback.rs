//! Plays answers in AWS's wire formats to the real SDKs, for what the emulator lacks: pages, throttling, denial,
//! schemas and child listings.

#![allow(dead_code, reason = "the tests and the benchmark each use a part of it")]

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub(crate) const GROUP: &str = "AWS::EC2::SecurityGroup";
pub(crate) const QUEUE: &str = "AWS::SQS::Queue";
pub(crate) const ASSUMED_KEY: &str = "ASSUMED";
const RESOURCES_A_PAGE: usize = 100;
const STACKS_A_PAGE: usize = 3;

#[derive(Default)]
pub(crate) struct Account {
    pub(crate) stacks: BTreeMap<String, Stack>,
    /// By type and identifier.
    pub(crate) models: BTreeMap<(String, String), Value>,
    /// The open TCP ports of each security group.
    pub(crate) groups: BTreeMap<String, Vec<u16>>,
    pub(crate) schemas: BTreeMap<String, Value>,
    /// What `ListResources` gives, one to a page, for a topic or else for a type.
    pub(crate) listings: BTreeMap<String, Vec<String>>,
    /// By the queue's URL.
    pub(crate) policies: BTreeMap<String, Value>,
    /// The XML that EC2 answers an operation with.
    pub(crate) ec2: BTreeMap<&'static str, String>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) latency: Duration,
    pub(crate) calls: Vec<Call>,
    in_flight: usize,
    pub(crate) most_in_flight: usize,
}

#[derive(Default)]
pub(crate) struct Stack {
    pub(crate) status: Option<&'static str>,
    pub(crate) template: Value,
    /// Type and physical id, by logical id.
    pub(crate) resources: BTreeMap<String, (String, String)>,
    pub(crate) outputs: Vec<(&'static str, &'static str)>,
    pub(crate) is_nested: bool,
    /// Its tag `team`.
    pub(crate) team: Option<&'static str>,
}

/// Refuses the next `times` calls of an operation whose request mentions `about`.
pub(crate) struct Fault {
    pub(crate) operation: &'static str,
    pub(crate) about: &'static str,
    pub(crate) code: &'static str,
    pub(crate) times: usize,
}

pub(crate) struct Call {
    pub(crate) operation: String,
    /// The access key id and the region that it was signed with.
    pub(crate) key: String,
    pub(crate) region: String,
}

type Answer = Result<String, (&'static str, String)>;

impl Stack {
    fn description(&self, name: &str) -> String {
        let outputs =
            self.outputs.iter().map(|(key, it)| tag("member", &(text("OutputKey", key) + &text("OutputValue", it))));
        let tags = self.team.map(|team| tag("member", &(text("Key", "team") + &text("Value", team))));
        let fields = [
            text("StackId", &format!("arn:aws:cloudformation:eu-west-1:111122223333:stack/{name}/1")),
            text("StackName", name),
            text("StackStatus", self.status.unwrap_or("CREATE_COMPLETE")),
            if self.is_nested { text("ParentId", "arn:parent") } else { String::new() },
            tag("Outputs", &outputs.collect::<String>()),
            tag("Tags", &tags.unwrap_or_default()),
        ];
        tag("member", &fields.concat())
    }
}

impl Account {
    /// Adds a resource to a stack and its template. Unless it is a group or a stack, it is live as declared.
    pub(crate) fn deploy(&mut self, stack: &str, name: &str, type_name: &str, id: &str, properties: &Value) {
        let stack = self.stacks.entry(stack.to_owned()).or_default();
        stack.template["Resources"][name] = json!({"Type": type_name, "Properties": properties});
        stack.resources.insert(name.to_owned(), (type_name.to_owned(), id.to_owned()));
        if type_name == GROUP {
            self.groups.insert(id.to_owned(), Vec::new());
        } else {
            *self.model(type_name, id) = properties.clone();
        }
    }

    pub(crate) fn model(&mut self, type_name: &str, id: &str) -> &mut Value {
        self.models.entry((type_name.to_owned(), id.to_owned())).or_default()
    }

    pub(crate) fn refuse(&mut self, operation: &'static str, about: &'static str, code: &'static str) {
        self.faults.push(Fault { operation, about, code, times: usize::MAX });
    }

    pub(crate) fn count(&self, operation: &str) -> usize {
        self.calls.iter().filter(|call| call.operation == operation).count()
    }

    fn answer(&mut self, operation: &str, body: &str, fields: &HashMap<String, String>) -> Answer {
        let applies = |it: &&mut Fault| it.operation == operation && body.contains(it.about) && it.times > 0;
        if let Some(fault) = self.faults.iter_mut().find(applies) {
            fault.times -= 1;
            return Err((fault.code, "Refused".to_owned()));
        }
        let field = |name: &str| fields.get(name).cloned().unwrap_or_default();
        let page = field("NextToken").parse().unwrap_or(0);
        let result = match operation {
            "GetResource" => {
                let model = self.models.get(&(field("TypeName"), field("Identifier")));
                let model = model.ok_or(("ResourceNotFoundException", "Not found".to_owned()))?;
                return Ok(json!({"ResourceDescription": {"Properties": model.to_string()}}).to_string());
            }
            "ListResources" => return Ok(self.list(&field("TypeName"), &field("ResourceModel"), page)),
            "DescribeSecurityGroups" => return self.describe_groups(fields),
            "DescribeAddresses" | "DescribeNetworkAcls" | "DescribeRouteTables" => {
                return Ok(tag(&format!("{operation}Response"), self.ec2.get(operation).map_or("", String::as_str)));
            }
            "GetQueueAttributes" => {
                let policy = self.policies.get(&field("QueueUrl")).map(|it| json!({"Policy": it.to_string()}));
                return Ok(json!({"Attributes": policy}).to_string());
            }
            "GetPolicy" => return Err(("ResourceNotFoundException", "No policy".to_owned())),
            "GetTopicAttributes" => String::new(),
            "DescribeStacks" if !fields.contains_key("StackName") => {
                let listed = self.stacks.iter().skip(page * STACKS_A_PAGE).take(STACKS_A_PAGE);
                let has_more = self.stacks.len() > (page + 1) * STACKS_A_PAGE;
                let token = if has_more { text("NextToken", &(page + 1).to_string()) } else { String::new() };
                tag("Stacks", &listed.map(|(name, stack)| stack.description(name)).collect::<String>()) + &token
            }
            "DescribeType" => {
                let schema = self.schemas.get(&field("TypeName"));
                text("Schema", &schema.ok_or(("TypeNotFoundException", "Not found".to_owned()))?.to_string())
            }
            "ListExports" => tag("Exports", &tag("member", &(text("Name", "shared") + &text("Value", "exported")))),
            "GetCallerIdentity" => text("Account", "111122223333") + &text("Arn", "arn:aws:iam::111122223333:user/ci"),
            "AssumeRole" => {
                let keys = [text("AccessKeyId", ASSUMED_KEY), text("SecretAccessKey", "x"), text("SessionToken", "x")];
                tag("Credentials", &(keys.concat() + &text("Expiration", "2100-01-01T00:00:00Z")))
            }
            _ => self.about_stack(operation, &field("StackName"), page)?,
        };
        Ok(tag(&format!("{operation}Response"), &tag(&format!("{operation}Result"), &result)))
    }

    fn about_stack(&self, operation: &str, name_or_id: &str, page: usize) -> Answer {
        let name = name_or_id.split('/').nth(1).unwrap_or(name_or_id);
        let stack = self.stacks.get(name).ok_or(("ValidationError", format!("Stack with id {name} does not exist")))?;
        let members = |items: Vec<String>| items.iter().map(|item| tag("member", item)).collect::<String>();
        Ok(match operation {
            "DescribeStacks" => tag("Stacks", &stack.description(name)),
            "GetTemplate" => text("TemplateBody", &stack.template.to_string()),
            "ListStackResources" => {
                let listed = stack.resources.iter().skip(page * RESOURCES_A_PAGE).take(RESOURCES_A_PAGE);
                let summaries = listed.map(|(name, (type_name, id))| {
                    [text("LogicalResourceId", name), text("PhysicalResourceId", id), text("ResourceType", type_name)]
                        .concat()
                });
                let has_more = stack.resources.len() > (page + 1) * RESOURCES_A_PAGE;
                let token = if has_more { text("NextToken", &(page + 1).to_string()) } else { String::new() };
                tag("StackResourceSummaries", &members(summaries.collect())) + &token
            }
            _ => panic!("the observer called {operation}"),
        })
    }

    fn list(&self, type_name: &str, parent: &str, page: usize) -> String {
        let parent: Value = serde_json::from_str(parent).unwrap_or_default();
        let all = self.listings.get(parent["TopicArn"].as_str().unwrap_or(type_name)).map_or(&[][..], Vec::as_slice);
        let listed: Vec<_> = all.get(page).map(|arn| json!({"Identifier": arn})).into_iter().collect();
        let token = (page + 1 < all.len()).then(|| (page + 1).to_string());
        json!({"ResourceDescriptions": listed, "NextToken": token}).to_string()
    }

    fn describe_groups(&self, fields: &HashMap<String, String>) -> Answer {
        assert_eq!(fields["Filter.1.Name"], "group-id");
        let ids: Vec<_> = fields.iter().filter(|(name, _)| name.starts_with("Filter.1.Value.")).collect();
        if ids.len() > 200 {
            return Err(("FilterLimitExceeded", "The maximum number of filter values is 200".to_owned()));
        }
        let rule = |port: &u16| {
            let ports = text("fromPort", &port.to_string()) + &text("toPort", &port.to_string());
            let peers = tag("ipRanges", &tag("item", &text("cidrIp", "0.0.0.0/0")));
            tag("item", &[text("ipProtocol", "tcp"), ports, peers].concat())
        };
        let group = |(id, ports): (&String, &Vec<u16>)| {
            tag("item", &(text("groupId", id) + &tag("ipPermissions", &ports.iter().map(rule).collect::<String>())))
        };
        let groups: String = ids.iter().filter_map(|(_, id)| self.groups.get_key_value(*id)).map(group).collect();
        Ok(tag("DescribeSecurityGroupsResponse", &tag("securityGroupInfo", &groups)))
    }
}

fn tag(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}

fn text(name: &str, text: &str) -> String {
    tag(name, &text.replace('&', "&amp;").replace('<', "&lt;"))
}

pub(crate) struct Playback {
    pub(crate) url: String,
    account: Arc<Mutex<Account>>,
    _serving: AbortOnDropHandle<()>,
}

impl Playback {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, account) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        let routes = axum::Router::new().fallback(serve).with_state(Arc::clone(&account));
        let serving = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, account, _serving: AbortOnDropHandle::new(serving) }
    }

    pub(crate) fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock()
    }
}

/// Cloud Control and SQS speak JSON and name their operation in a header, and Lambda in its path. The others take a form
/// and answer in XML.
async fn serve(
    State(shared): State<Arc<Mutex<Account>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, String) {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
    let target = header("x-amz-target").and_then(|target| target.rsplit('.').next());
    let target = target.or(uri.path().ends_with("/policy").then_some("GetPolicy"));
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let fields: HashMap<String, String> = match target {
        Some(_) => {
            let members: HashMap<String, Value> = serde_json::from_str(&body).unwrap_or_default();
            members.into_iter().filter_map(|(name, value)| Some((name, value.as_str()?.to_owned()))).collect()
        }
        None => body.split('&').filter_map(|pair| pair.split_once('=')).map(|(k, v)| (decode(k), decode(v))).collect(),
    };
    let operation = target.unwrap_or_else(|| &fields["Action"]);
    let scope: Vec<_> = header("authorization").unwrap().split(['=', '/']).collect();
    let latency = {
        let mut account = shared.lock();
        account.calls.push(Call { operation: operation.to_owned(), key: scope[1].into(), region: scope[3].into() });
        account.in_flight += 1;
        account.most_in_flight = account.most_in_flight.max(account.in_flight);
        account.latency
    };
    tokio::time::sleep(latency).await;
    let mut account = shared.lock();
    account.in_flight -= 1;
    match account.answer(operation, &body, &fields) {
        Ok(answer) => (StatusCode::OK, answer),
        Err((code, message)) => {
            let error = tag("Error", &(text("Code", code) + &text("Message", &message)));
            let answer = match target {
                Some(_) => json!({"__type": code, "Message": message}).to_string(),
                None if operation == "DescribeSecurityGroups" => tag("Response", &tag("Errors", &error)),
                None => tag("ErrorResponse", &error),
            };
            (StatusCode::BAD_REQUEST, answer)
        }
    }
}
